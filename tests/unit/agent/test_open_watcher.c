/* The watcher's thread on the kernel's real rings. A child's page faults stand in for the
 * kprobe's hits, since they need no privilege and make the same records. */
#include "test.h"

#include "agent/lending/open_watcher.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t child;
static atomic_int opened, closed;

static int read_type(const struct system_ops *os, const char *path, size_t limit,
                     struct buffer *out)
{
    (void)os, (void)path, (void)limit;
    buffer_add(out, "6\n");
    return 0;
}

static int open_stand_in(const struct system_ops *os, const struct perf_event_attr *kprobe,
                         pid_t pid, int cpu, int leader)
{
    struct perf_event_attr attr = *kprobe;

    (void)os, (void)pid, (void)cpu;
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_PAGE_FAULTS;
    attr.config1 = 0;
    attr.exclude_kernel = 1;
    opened++;
    return linux_os.perf_open(&linux_os, &attr, child, -1, leader);
}

static void close_stand_in(const struct system_ops *os, int fd)
{
    (void)os;
    closed++;
    linux_os.perf_close(&linux_os, fd);
}

static void fault_until_orphaned(pid_t parent)
{
    size_t size = (size_t)getpagesize();
    char *page = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    while (page != MAP_FAILED && getppid() == parent) {
        *(volatile char *)page = 1;
        madvise(page, size, MADV_DONTNEED);
        poll(NULL, 0, 1);
    }
    _exit(0);
}

START_TEST(it_reports_while_its_orders_change_and_closes_every_probe)
{
    struct system_ops os = linux_os;
    struct open_watcher *watcher;
    struct error err;
    pid_t parent = getpid();

    os.read_file = read_type;
    os.perf_open = open_stand_in;
    os.perf_close = close_stand_in;
    if (!(child = fork()))
        fault_until_orphaned(parent);
    ck_assert(child > 0 && !open_watcher_start(&os, &watcher, &err));
    for (int round = 0; round < 6; round++) {
        const int count = 1 + round % 3;
        struct cpuset cpus = { 0 };

        for (int cpu = 0; cpu < count; cpu++)
            cpuset_add(&cpus, cpu);
        open_watcher_aim(watcher, &cpus);
        do {
            poll(&(struct pollfd){ open_watcher_fd(watcher), POLLIN }, 1, -1);
            ck_assert_int_eq(open_watcher_take(watcher), child);
        } while (open_watcher_cpus(watcher) != count);
    }
    open_watcher_stop(watcher);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    ck_assert(opened >= 5 && closed == opened);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, it_reports_while_its_orders_change_and_closes_every_probe);
}
