#include "collectors/perf/counter_reader.h"

#include <string.h>

static void unmap_pages(struct counter_reader *reader)
{
    for (size_t i = 0; reader->pages[i]; i++)
        reader->os->perf_unmap(reader->os, reader->pages[i], 0);
    reader->pages[0] = NULL;
}

/* One event that needs a system call makes the others' pages useless. */
static void map_pages(struct counter_reader *reader)
{
    for (size_t i = 0; i < reader->group.count; i++) {
        reader->pages[i] = reader->os->perf_map(reader->os, reader->group.fds[i], 0);
        if (!reader->pages[i] || !reader->pages[i]->cap_user_rdpmc) {
            unmap_pages(reader);
            return;
        }
    }
}

int counter_reader_open(struct counter_reader *reader, const struct system_ops *os,
                        const struct kernel_event *events, size_t count,
                        const struct kernel_target *target, bool from_registers)
{
    *reader = (struct counter_reader){ os };

    int rc = kernel_group_open(&reader->group, os, events, count, target);
    if (!rc && from_registers)
        map_pages(reader);
    return rc;
}

void counter_reader_switch(struct counter_reader *reader, bool on)
{
    if (reader->group.count && kernel_group_switch(&reader->group, reader->os, on))
        counter_reader_close(reader);
}

void counter_reader_ask_kernel(struct counter_reader *reader, uint64_t *words)
{
    struct kernel_delta delta, *total = &reader->group.total;

    if (!reader->group.count || kernel_group_read(&reader->group, reader->os, &delta)) {
        words[COUNTER_READER_LOSSES] = ++reader->losses;
    } else if (reader->group.files.count) { /* these keep no totals of their own */
        kernel_delta_add(total, &delta, reader->group.count);
    }
    words[COUNTER_READER_ENABLED_NS] = total->enabled_ns;
    words[COUNTER_READER_RUNNING_NS] = total->running_ns;
    memcpy(&words[COUNTER_READER_COUNTS], total->counts, reader->group.count * sizeof *words);
}

void counter_reader_close(struct counter_reader *reader)
{
    unmap_pages(reader);
    kernel_group_close(&reader->group, reader->os);
}

void counter_reader_disown(struct counter_reader *reader)
{
    reader->pages[0] = NULL;
    counter_reader_close(reader);
}
