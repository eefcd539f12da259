/* The running process, or thread, of --perfpid. */
#pragma once

#include "common/error.h"
#include "common/os/system_ops.h"

/* Fails if it does not exist, or if this user may count its own processes but not that one. */
int process_check(const struct system_ops *os, pid_t pid, struct error *err);
/* Says what is counted, and warns of the threads that are not. */
void process_announce(const struct system_ops *os, pid_t pid);
bool process_has_ended(const struct system_ops *os, pid_t pid);
