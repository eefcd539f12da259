/* The machine as the library sees it: host_linux, with the handles of common/descriptor.h in place
 * of its counters' descriptors. One that the program has closed gives -EBADF. */
#pragma once

#include "common/host.h"

const struct host *library_host(void);
