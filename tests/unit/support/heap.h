/* allocated_bytes() is what the process has taken from the heap and not given back. */
#pragma once

#include <malloc.h>

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void);
#define allocated_bytes() __sanitizer_get_current_allocated_bytes()
#elif __GLIBC_PREREQ(2, 33)
#define allocated_bytes() (mallinfo2().uordblks + mallinfo2().hblkhd)
#else
#define allocated_bytes() (size_t)(mallinfo().uordblks + mallinfo().hblkhd)
#endif
