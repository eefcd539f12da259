/* A kernel group that is read as totals, so that any two readings give the counts between them.
 * Use from one thread at a time. Calls return 0 or -errno. */
#pragma once

#include "collectors/perf/kernel_group.h"
#include "collectors/perf/user_page.h"

/* The words of a reading. A difference in ODOMETER_LOSSES makes the other differences void. */
enum { ODOMETER_LOSSES, ODOMETER_ENABLED_NS, ODOMETER_RUNNING_NS, ODOMETER_COUNTS };

/* Zeroed means closed. A closed one may be read: every reading is a loss. */
struct odometer {
    const struct host *host;
    uint64_t losses;
    struct perf_event_mmap_page *pages[MAX_GROUP_EVENTS + 1]; /* of all events or none; then NULL */
    struct kernel_group group;
};

/* Opens it switched off. With `from_registers`, the target must be the calling thread alone, and no
 * other may read: reading then takes no system call, wherever the kernel allows that. */
int odometer_open(struct odometer *odometer, const struct host *host,
                  const struct kernel_event *events, size_t count,
                  const struct kernel_target *target, bool from_registers);
void odometer_switch(struct odometer *odometer, bool on); /* closes it on failure */
void odometer_close(struct odometer *odometer);
/* Closes it in a forked child, to which the kernel passes the descriptors but not the pages. */
void odometer_disown(struct odometer *odometer);

/* The rest is odometer_read(), which is inline since a marker pays for it twice. */

void odometer_ask_kernel(struct odometer *odometer, uint64_t *words);

static ALWAYS_INLINE bool odometer_read_registers(const struct odometer *o, uint64_t *words)
{
    const struct perf_event_mmap_page *page = o->pages[0];

    if (!page || !user_page_read(page, &words[ODOMETER_COUNTS], &words[ODOMETER_ENABLED_NS],
                                 &words[ODOMETER_RUNNING_NS]))
        return false;
    for (size_t i = 1; (page = o->pages[i]); i++)
        if (!user_page_read(page, &words[ODOMETER_COUNTS + i], NULL, NULL))
            return false;
    return true;
}

static ALWAYS_INLINE void odometer_read(struct odometer *o, uint64_t *words)
{
    words[ODOMETER_LOSSES] = o->losses;
    if (!odometer_read_registers(o, words))
        odometer_ask_kernel(o, words);
}
