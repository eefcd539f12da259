/* The library runs in programs that set locales of their own. In a Turkish one, "I" is not the
 * capital of "i", and in many a number has a decimal comma. */
#pragma once

#include <locale.h>

/* Returns the thread's earlier locale. glibc's C locale is static, so this cannot fail, and a
 * signal handler may call it. */
static inline locale_t c_locale_enter(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static inline void c_locale_leave(const locale_t *earlier)
{
    uselocale(*earlier);
}

/* Gives the thread the C locale until the block ends. It begins each of the library's calls that
 * reads or writes text. */
#define USE_C_LOCALE                                                                               \
    const locale_t earlier_locale __attribute__((cleanup(c_locale_leave), unused)) =               \
        c_locale_enter()
