#include "agent/lending/kprobe.h"

#include "collectors/perf/pmu.h"

#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t ring_bytes(void)
{
    return 2 * (size_t)getpagesize(); /* the header, and one page of records */
}

static int open_kprobe(const struct system_ops *os, uint32_t type, int cpu)
{
    /* The first came with Linux 5.5, and needs CONFIG_SECURITY. */
    static const char *const functions[] = { "security_perf_event_open", "perf_event_alloc" };
    struct perf_event_attr attr = { .type = type,
                                    .size = sizeof attr,
                                    .sample_period = 1,
                                    .sample_type = PERF_SAMPLE_TID,
                                    .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
                                    .wakeup_events = 1 };
    int fd = -ENOENT;

    for (size_t i = 0; i < COUNT_OF(functions) && (fd == -ENOENT || fd == -EINVAL); i++) {
        attr.config1 = (uintptr_t)functions[i];
        fd = os->perf_open(os, &attr, -1, cpu, -1);
    }
    return fd;
}

/* Keeps the thousands of opens of a new plan from crowding out a user's. Only an aid. */
static void filter_out_main_thread(int fd)
{
    char filter[32];

    snprintf(filter, sizeof filter, "common_pid != %d", getpid());
    ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter);
}

int kprobe_start(struct kprobe *kprobe, const struct system_ops *os, int cpu, struct error *err)
{
    int64_t type;

    if (os_read_number(os, &type, PMU_FOLDER "/kprobe/type"))
        return error_set(err, ENOTSUP, "the kernel offers no kprobes");

    int fd = open_kprobe(os, (uint32_t)type, cpu);
    if (fd < 0)
        return error_set(err, -fd, "the kernel refuses a kprobe: %s", strerror(-fd));

    void *ring = mmap(NULL, ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED) {
        error_record(err, errno, "cannot map a kprobe's records: %s", strerror(errno));
        os->perf_close(os, fd);
        return error_negative(err->code);
    }
    filter_out_main_thread(fd);
    *kprobe = (struct kprobe){ ring, fd };
    return 0;
}

void kprobe_close(struct kprobe *kprobe, const struct system_ops *os)
{
    if (!kprobe->ring)
        return;
    munmap(kprobe->ring, ring_bytes());
    os->perf_close(os, kprobe->fd);
    *kprobe = (struct kprobe){ 0 };
}

/* Records are made of aligned words of 8 bytes, so the ring's end never cuts one of those. */
static const void *word_at(const struct perf_event_mmap_page *ring, uint64_t position)
{
    return (const char *)ring + ring->data_offset + position % ring->data_size;
}

pid_t kprobe_next(struct kprobe *kprobe)
{
    struct perf_event_mmap_page *ring = kprobe->ring;
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE), tail = ring->data_tail;
    pid_t pid = 0, self = tail == head ? 0 : getpid();

    /* A profiler opens many events in a row. They make one answer. */
    while (tail != head) {
        const struct perf_event_header *header = word_at(ring, tail);
        pid_t caller = header->type == PERF_RECORD_SAMPLE
                           ? *(const pid_t *)word_at(ring, tail + sizeof *header)
                           : 0;

        if (caller && caller != self) {
            if (pid && caller != pid)
                break;
            pid = caller;
        }
        tail += header->size;
    }
    __atomic_store_n(&ring->data_tail, tail, __ATOMIC_RELEASE);
    return pid;
}

bool kprobe_is_dead(const struct kprobe *kprobe, const struct system_ops *os)
{
    enum { COUNT, ENABLED_NS, WORDS };
    uint64_t first[WORDS], second[WORDS];

    return os->perf_read(os, kprobe->fd, first, sizeof first) != sizeof first ||
           os->perf_read(os, kprobe->fd, second, sizeof second) != sizeof second ||
           first[ENABLED_NS] == second[ENABLED_NS];
}
