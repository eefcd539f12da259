/* The machine as the library sees it: linux_os, with the handles of common/os/descriptor.h in
 * place of its counters' descriptors. One that the program has closed gives -EBADF. */
#pragma once

#include "common/os/system_ops.h"

const struct system_ops *library_os(void);
