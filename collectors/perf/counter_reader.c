#include "collectors/perf/counter_reader.h"

#include <string.h>

static void unmap_pages(struct counter_reader *o)
{
    for (size_t i = 0; o->pages[i]; i++)
        o->os->perf_unmap(o->os, o->pages[i]);
    o->pages[0] = NULL;
}

/* One event that needs a system call makes the others' pages useless. */
static void map_pages(struct counter_reader *o)
{
    for (size_t i = 0; i < o->group.count; i++) {
        o->pages[i] = o->os->perf_map(o->os, o->group.fds[i]);
        if (!o->pages[i] || !o->pages[i]->cap_user_rdpmc) {
            unmap_pages(o);
            return;
        }
    }
}

int counter_reader_open(struct counter_reader *o, const struct system_ops *os,
                        const struct kernel_event *events, size_t count,
                        const struct kernel_target *target, bool from_registers)
{
    *o = (struct counter_reader){ os };

    int rc = kernel_group_open(&o->group, os, events, count, target);
    if (!rc && from_registers)
        map_pages(o);
    return rc;
}

void counter_reader_switch(struct counter_reader *o, bool on)
{
    if (o->group.count && kernel_group_switch(&o->group, o->os, on))
        counter_reader_close(o);
}

void counter_reader_ask_kernel(struct counter_reader *o, uint64_t *words)
{
    struct kernel_delta delta, *total = &o->group.total;

    if (!o->group.count || kernel_group_read(&o->group, o->os, &delta)) {
        words[COUNTER_READER_LOSSES] = ++o->losses;
    } else if (o->group.files.count) { /* these keep no totals of their own */
        total->running_ns = total->enabled_ns += delta.enabled_ns;
        for (size_t i = 0; i < o->group.count; i++)
            total->counts[i] += delta.counts[i];
    }
    words[COUNTER_READER_ENABLED_NS] = total->enabled_ns;
    words[COUNTER_READER_RUNNING_NS] = total->running_ns;
    memcpy(&words[COUNTER_READER_COUNTS], total->counts, o->group.count * sizeof *words);
}

void counter_reader_close(struct counter_reader *o)
{
    unmap_pages(o);
    kernel_group_close(&o->group, o->os);
}

void counter_reader_disown(struct counter_reader *o)
{
    o->pages[0] = NULL;
    counter_reader_close(o);
}
