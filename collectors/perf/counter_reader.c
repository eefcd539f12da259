#include "collectors/perf/counter_reader.h"

#include <string.h>

static void unmap_pages(struct odometer *o)
{
    for (size_t i = 0; o->pages[i]; i++)
        o->host->perf_unmap(o->host, o->pages[i]);
    o->pages[0] = NULL;
}

/* One event that needs a system call makes the others' pages useless. */
static void map_pages(struct odometer *o)
{
    for (size_t i = 0; i < o->group.count; i++) {
        o->pages[i] = o->host->perf_map(o->host, o->group.fds[i]);
        if (!o->pages[i] || !o->pages[i]->cap_user_rdpmc) {
            unmap_pages(o);
            return;
        }
    }
}

int odometer_open(struct odometer *o, const struct host *host, const struct kernel_event *events,
                  size_t count, const struct kernel_target *target, bool from_registers)
{
    *o = (struct odometer){ host };

    int rc = kernel_group_open(&o->group, host, events, count, target);
    if (!rc && from_registers)
        map_pages(o);
    return rc;
}

void odometer_switch(struct odometer *o, bool on)
{
    if (o->group.count && kernel_group_switch(&o->group, o->host, on))
        odometer_close(o);
}

void odometer_ask_kernel(struct odometer *o, uint64_t *words)
{
    struct kernel_delta delta, *total = &o->group.total;

    if (!o->group.count || kernel_group_read(&o->group, o->host, &delta)) {
        words[ODOMETER_LOSSES] = ++o->losses;
    } else if (o->group.files.count) { /* these keep no totals of their own */
        total->running_ns = total->enabled_ns += delta.enabled_ns;
        for (size_t i = 0; i < o->group.count; i++)
            total->counts[i] += delta.counts[i];
    }
    words[ODOMETER_ENABLED_NS] = total->enabled_ns;
    words[ODOMETER_RUNNING_NS] = total->running_ns;
    memcpy(&words[ODOMETER_COUNTS], total->counts, o->group.count * sizeof *words);
}

void odometer_close(struct odometer *o)
{
    unmap_pages(o);
    kernel_group_close(&o->group, o->host);
}

void odometer_disown(struct odometer *o)
{
    o->pages[0] = NULL;
    odometer_close(o);
}
