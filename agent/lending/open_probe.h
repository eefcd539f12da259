/* A kprobe on one CPU, which records who calls perf_event_open there. It costs nothing until
 * somebody does. Closing one takes the kernel a grace period or two. */
#pragma once

#include "common/error.h"
#include "common/os/system_ops.h"

/* Zeroed means closed. */
struct open_probe {
    struct perf_event_mmap_page *ring;
    int fd; /* readable after a new record */
};

int open_probe_start(struct open_probe *probe, const struct system_ops *os, int cpu,
                     struct error *err);
void open_probe_close(struct open_probe *probe, const struct system_ops *os);

/* Takes the next caller that is not this process off the record. 0 if there is none. */
pid_t open_probe_next(struct open_probe *probe);
/* True if its CPU has been offline, which ends it for good. Interrupts that CPU. */
bool open_probe_is_dead(const struct open_probe *probe, const struct system_ops *os);
