/* A kprobe on one CPU, which records who calls perf_event_open there. It costs nothing until
 * somebody does. Closing one takes the kernel a grace period or two. */
#pragma once

#include "common/error.h"
#include "common/os/system_ops.h"

/* Zeroed means closed. */
struct kprobe {
    struct perf_event_mmap_page *ring;
    int fd; /* readable after a new record */
};

int kprobe_start(struct kprobe *kprobe, const struct system_ops *os, int cpu, struct error *err);
void kprobe_close(struct kprobe *kprobe, const struct system_ops *os);

/* Takes the next caller that is not this process off the record. 0 if there is none. */
pid_t kprobe_next(struct kprobe *kprobe);
/* True if its CPU has been offline, which ends it for good. Interrupts that CPU. */
bool kprobe_is_dead(const struct kprobe *kprobe, const struct system_ops *os);
