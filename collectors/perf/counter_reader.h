/* A kernel group that is read as totals, so that any two readings give the counts between them.
 * Use from one thread at a time. Calls return 0 or -errno. */
#pragma once

#include "collectors/perf/kernel_group.h"
#include "collectors/perf/user_page.h"

/* The words of a reading. A difference in COUNTER_READER_LOSSES makes the other differences void.
 */
enum {
    COUNTER_READER_LOSSES,
    COUNTER_READER_ENABLED_NS,
    COUNTER_READER_RUNNING_NS,
    COUNTER_READER_COUNTS
};

/* Zeroed means closed. A closed one may be read: every reading is a loss. */
struct counter_reader {
    const struct system_ops *os;
    uint64_t losses;
    struct perf_event_mmap_page *pages[MAX_GROUP_EVENTS + 1]; /* of all events or none; then NULL */
    struct kernel_group group;
};

/* Opens it switched off. With `from_registers`, the target must be the calling thread alone, and no
 * other may read: reading then takes no system call, wherever the kernel allows that. */
int counter_reader_open(struct counter_reader *reader, const struct system_ops *os,
                        const struct kernel_event *events, size_t count,
                        const struct kernel_target *target, bool from_registers);
void counter_reader_switch(struct counter_reader *reader, bool on); /* closes it on failure */
void counter_reader_close(struct counter_reader *reader);
/* Closes it in a forked child, to which the kernel passes the descriptors but not the pages. */
void counter_reader_disown(struct counter_reader *reader);

/* The rest is counter_reader_read(), which is inline since a marker pays for it twice. */

void counter_reader_ask_kernel(struct counter_reader *reader, uint64_t *words);

static ALWAYS_INLINE bool counter_reader_read_registers(const struct counter_reader *reader,
                                                        uint64_t *words)
{
    const struct perf_event_mmap_page *page = reader->pages[0];

    if (!page ||
        !user_page_read(page, &words[COUNTER_READER_COUNTS], &words[COUNTER_READER_ENABLED_NS],
                        &words[COUNTER_READER_RUNNING_NS]))
        return false;
    for (size_t i = 1; (page = reader->pages[i]); i++)
        if (!user_page_read(page, &words[COUNTER_READER_COUNTS + i], NULL, NULL))
            return false;
    return true;
}

static ALWAYS_INLINE void counter_reader_read(struct counter_reader *reader, uint64_t *words)
{
    words[COUNTER_READER_LOSSES] = reader->losses;
    if (!counter_reader_read_registers(reader, words))
        counter_reader_ask_kernel(reader, words);
}
