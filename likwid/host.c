#include "likwid/host.h"

#include "common/log.h"
#include "common/os/descriptor.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

static struct system_ops guarded;

static NEVER_INLINE int report_loss(void)
{
    static atomic_flag has_reported = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&has_reported))
        log_warning("the program has closed the descriptors of counters, so some counts are "
                    "unknown; close descriptors before measuring begins");
    return -EBADF;
}

static int perf_open(const struct system_ops *os, const struct perf_event_attr *attr, pid_t pid,
                     int cpu, int leader)
{
    int fd = descriptor_of(leader);

    if (leader >= 0 && fd < 0)
        return report_loss();
    return descriptor_keep(linux_os.perf_open(os, attr, pid, cpu, fd));
}

static ssize_t perf_read(const struct system_ops *os, int handle, uint64_t *words, size_t bytes)
{
    int fd = descriptor_of(handle);

    return fd < 0 ? report_loss() : linux_os.perf_read(os, fd, words, bytes);
}

static int perf_switch(const struct system_ops *os, int handle, bool on)
{
    int fd = descriptor_of(handle);

    return fd < 0 ? report_loss() : linux_os.perf_switch(os, fd, on);
}

static void perf_close(const struct system_ops *os, int handle)
{
    (void)os;
    descriptor_close(handle);
}

static struct perf_event_mmap_page *perf_map(const struct system_ops *os, int handle,
                                             size_t ring_bytes)
{
    return linux_os.perf_map(os, descriptor_of(handle), ring_bytes);
}

static void make_host(void)
{
    guarded = linux_os;
    guarded.perf_open = perf_open;
    guarded.perf_read = perf_read;
    guarded.perf_switch = perf_switch;
    guarded.perf_close = perf_close;
    guarded.perf_map = perf_map;
}

const struct system_ops *library_os(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_host);
    return &guarded;
}
