/* Reads a counter of the calling thread from its register, by the protocol that
 * <linux/perf_event.h> gives for struct perf_event_mmap_page. */
#pragma once

#include "common/base.h"

#include <linux/perf_event.h>

#define COMPILER_BARRIER() __asm__ volatile("" ::: "memory")

/* A page's index is its register's number plus 1, or 0 while the event is off its counter. */

#if defined(__x86_64__)

/* Intel's top-down shares are bit fields of one register, which only the kernel turns to counts. */
static ALWAYS_INLINE bool register_read(uint32_t index, uint64_t *value)
{
    enum { TOP_DOWN_SHARES = 1 << 29 };
    uint32_t number = index - 1, low, high;

    if (!index || number & TOP_DOWN_SHARES)
        return false;
    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(number));
    *value = (uint64_t)high << 32 | low;
    return true;
}

static inline uint64_t register_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

#elif defined(__aarch64__)

#define REGISTER_CASE(number, name)                                                                \
    case (number) + 1:                                                                             \
        __asm__ volatile("mrs %0, " name : "=r"(*value));                                          \
        return true
#define EVENT_CASE(number) REGISTER_CASE(number, "pmevcntr" #number "_el0")
#define EVENT_CASES(a, b, c, d, e)                                                                 \
    EVENT_CASE(a);                                                                                 \
    EVENT_CASE(b);                                                                                 \
    EVENT_CASE(c);                                                                                 \
    EVENT_CASE(d);                                                                                 \
    EVENT_CASE(e)

static ALWAYS_INLINE bool register_read(uint32_t index, uint64_t *value)
{
    switch (index) {
        EVENT_CASES(0, 1, 2, 3, 4);
        EVENT_CASES(5, 6, 7, 8, 9);
        EVENT_CASES(10, 11, 12, 13, 14);
        EVENT_CASES(15, 16, 17, 18, 19);
        EVENT_CASES(20, 21, 22, 23, 24);
        EVENT_CASES(25, 26, 27, 28, 29);
        EVENT_CASE(30);
        REGISTER_CASE(31, "pmccntr_el0");
        REGISTER_CASE(32, "s3_3_c9_c4_0"); /* pmicntr_el0, which older assemblers lack */
    default:
        return false;
    }
}

static inline uint64_t register_ticks(void)
{
    uint64_t ticks;

    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

#else
#error "hpmon runs on x86-64 and arm64"
#endif

/* The time since the kernel wrote the page. */
static inline uint64_t user_page_age_ns(const struct perf_event_mmap_page *page)
{
    /* cap_user_time_short and its two fields came with Linux 5.9, so older headers lack them. */
    enum { SHORT_CLOCK = 1 << 5, CYCLES_WORD = 10, MASK_WORD = 11 };
    const __u64 *words = (const __u64 *)page;
    uint64_t ticks = register_ticks();

    if (page->capabilities & SHORT_CLOCK)
        ticks = words[CYCLES_WORD] + ((ticks - words[CYCLES_WORD]) & words[MASK_WORD]);

    uint64_t whole = ticks >> page->time_shift, fraction = ticks - (whole << page->time_shift);
    return page->time_offset + whole * page->time_mult +
           (fraction * page->time_mult >> page->time_shift);
}

/* Without the kernel's clock the times are old. That does no harm while they are equal. */
static inline bool user_page_times(const struct perf_event_mmap_page *page, uint64_t *enabled_ns,
                                   uint64_t *running_ns)
{
    uint64_t age_ns = LIKELY(page->cap_user_time) ? user_page_age_ns(page) : 0;

    *enabled_ns = page->time_enabled + age_ns;
    *running_ns = page->time_running + age_ns;
    return page->cap_user_time || *enabled_ns == *running_ns;
}

/* False if only a system call can tell: the event is off its counter, or access is not allowed.
 * The times are optional. */
static ALWAYS_INLINE bool user_page_read(const struct perf_event_mmap_page *page, uint64_t *count,
                                         uint64_t *enabled_ns, uint64_t *running_ns)
{
    uint32_t version;

    do {
        version = page->lock;
        COMPILER_BARRIER();

        uint32_t index = *(const volatile __u32 *)&page->index;
        uint64_t raw;
        if (UNLIKELY(!page->cap_user_rdpmc) || !register_read(index, &raw))
            return false;

        int spare_bits = 64 - page->pmc_width;
        *count = (uint64_t)page->offset + (uint64_t)((int64_t)(raw << spare_bits) >> spare_bits);
        if (enabled_ns && !user_page_times(page, enabled_ns, running_ns))
            return false;
        COMPILER_BARRIER();
    } while (UNLIKELY(page->lock != version));
    return true;
}
