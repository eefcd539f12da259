/* The node's memory, and what the kernel does when that runs short. */
#include "collectors/host/shapes.h"

#include <unistd.h>

enum {
    TOTAL,
    FREE,
    AVAILABLE,
    BUFFERS,
    CACHED,
    DIRTY,
    ANONYMOUS,
    SHARED,
    SLAB,
    TRANSPARENT_HUGE,
    RESERVED_HUGE,
    SWAP_TOTAL,
    SWAP_FREE,
    SWAPPED_IN,
    SWAPPED_OUT,
    MAJOR_FAULTS,
    OOM_KILLS,
};

static const struct collector_metric metrics[] = {
    [TOTAL] = { { "host", "memory_size_bytes", "Memory that the kernel manages." } },
    [FREE] = { { "host", "memory_free_bytes", "Memory that holds nothing." } },
    [AVAILABLE] = { { "host", "memory_available_bytes",
                      "Memory that programs could get without swapping." } },
    [BUFFERS] = { { "host", "memory_buffers_bytes", "Memory that caches raw disk blocks." } },
    [CACHED] = { { "host", "memory_cached_bytes", "Memory that caches files, tmpfs included." } },
    [DIRTY] = { { "host", "memory_dirty_bytes", "Memory that waits to be written to a file." } },
    [ANONYMOUS] = { { "host", "memory_anonymous_bytes", "Programs' memory that no file backs." } },
    [SHARED] = { { "host", "memory_shared_bytes", "Shared memory and tmpfs." } },
    [SLAB] = { { "host", "memory_slab_bytes", "Memory that holds the kernel's own objects." } },
    [TRANSPARENT_HUGE] = { { "host", "memory_transparent_huge_bytes",
                             "Anonymous memory in transparent huge pages." } },
    [RESERVED_HUGE] = { { "host", "memory_hugetlb_bytes",
                          "Memory that is set aside as huge pages." } },
    [SWAP_TOTAL] = { { "host", "swap_size_bytes", "Swap space." } },
    [SWAP_FREE] = { { "host", "swap_free_bytes", "Swap space that is unused." } },
    [SWAPPED_IN] = { { "host", "swap_in_bytes_total", "Memory that was read from swap.", true } },
    [SWAPPED_OUT] = { { "host", "swap_out_bytes_total", "Memory that was written to swap.",
                        true } },
    [MAJOR_FAULTS] = { { "host", "major_page_faults_total", "Page faults that waited for I/O.",
                         true } },
    [OOM_KILLS] = { { "host", "oom_kills_total", "Processes that were killed for lack of memory.",
                      true } },
};

/* The kernel's "kB" are of 1024 bytes. */
static const struct host_field sizes[] = {
    { "MemTotal:", TOTAL, 1024 },
    { "MemFree:", FREE, 1024 },
    { "MemAvailable:", AVAILABLE, 1024 },
    { "Buffers:", BUFFERS, 1024 },
    { "Cached:", CACHED, 1024 },
    { "Dirty:", DIRTY, 1024 },
    { "AnonPages:", ANONYMOUS, 1024 },
    { "Shmem:", SHARED, 1024 },
    { "Slab:", SLAB, 1024 },
    { "AnonHugePages:", TRANSPARENT_HUGE, 1024 },
    { "Hugetlb:", RESERVED_HUGE, 1024 },
    { "SwapTotal:", SWAP_TOTAL, 1024 },
    { "SwapFree:", SWAP_FREE, 1024 },
};

static int read_events(struct collection *self)
{
    const struct host_field events[] = {
        { "pswpin", SWAPPED_IN, getpagesize() },
        { "pswpout", SWAPPED_OUT, getpagesize() },
        { "pgmajfault", MAJOR_FAULTS, 1 },
        { "oom_kill", OOM_KILLS, 1 },
    };
    char *text;
    int rc = collection_read(self, &text, "/proc/vmstat");

    if (rc)
        return rc == -ENOENT ? 0 : rc;
    return host_emit_fields(self, text, events, COUNT_OF(events), NULL);
}

static int read_memory(struct collection *self)
{
    char *text;
    int rc = collection_read(self, &text, "/proc/meminfo");

    if (!rc)
        rc = host_emit_fields(self, text, sizes, COUNT_OF(sizes), NULL);
    return rc ? rc : read_events(self);
}

const struct collector memory_collector = { "memory", metrics, COUNT_OF(metrics),
                                            .read = read_memory };
