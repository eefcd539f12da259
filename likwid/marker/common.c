#include "likwid/marker/common.h"

#include "common/c_locale.h"
#include "common/log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct marker_shield marker_shield_raise(void)
{
    /* An instruction raises these, and if they were blocked the program would end. */
    static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };
    struct marker_shield shield;
    sigset_t blocked;

    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &shield.signals);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shield.cancel_state);
    shield.locale = c_locale_enter();
    return shield;
}

void marker_shield_lower(struct marker_shield shield)
{
    c_locale_leave(&shield.locale);
    pthread_setcancelstate(shield.cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &shield.signals, NULL);
}

/* FNV-1a. */
uint64_t marker_key(const char *tag, int set, int kind, int number)
{
    const uint64_t prime = UINT64_C(1099511628211);
    const int words[] = { set, kind, number };
    uint64_t hash = UINT64_C(14695981039346656037);

    for (; *tag; tag++)
        hash = (hash ^ (unsigned char)*tag) * prime;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        hash = (hash ^ (uint64_t)words[i]) * prime;
    return hash;
}

void marker_complain(const char *tag, const char *what)
{
    enum { MOST_COMPLAINTS = 20 };
    static atomic_uint_least64_t complaints;
    uint64_t number = ++complaints;

    if (number <= MOST_COMPLAINTS)
        log_warning("the region %.200s %s", tag, what);
    if (number == MOST_COMPLAINTS)
        log_warning("further mistakes with regions are not reported");
}

void marker_warn_if_incomplete(const char *tag, bool has_calls, bool is_running)
{
    if (!has_calls)
        log_warning("the region %.200s was never completed, and is left out", tag);
    else if (is_running)
        log_warning("the region %.200s is still running; that call is left out", tag);
}

const char *marker_absolute_path(struct arena *arena, const char *path)
{
    char *here = *path == '/' ? NULL : realpath(".", NULL);
    const char *copy = here ? arena_printf(arena, "%s/%s", here, path) : arena_copy(arena, path);

    free(here);
    return copy;
}

/* The time tells apart processes that have one number, in turn or in different containers. */
const char *marker_process_file(struct arena *arena, const char *folder, int64_t start_ns,
                                bool draft)
{
    return arena_printf(arena, "%s/%s%" PRId64 "-%d", folder, draft ? MARKER_DRAFT_PREFIX : "",
                        start_ns, getpid());
}

void marker_begin_draft(const char *draft)
{
    if (draft)
        mknod(draft, S_IFREG | 0666, 0);
}

int marker_end_draft(const char *draft, const char *path, struct error *err)
{
    if (!rename(draft, path))
        return 0;

    int code = errno;
    return error_set(err, code, "cannot rename %.300s: %s", draft, strerror(code));
}

static int write_text(const struct buffer *text, const char *path, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    int code = fd < 0 ? errno : -buffer_write(text, fd);

    if (fd >= 0 && close(fd) && !code)
        code = errno;
    return code ? error_set(err, code, "cannot write the regions to %.300s: %s", path,
                            strerror(code))
                : 0;
}

int marker_write(const struct marker_results *results, size_t column_count, size_t set_count,
                 const char *path, struct error *err)
{
    struct arena scratch = { .mapped = true };
    struct buffer text = { .arena = &scratch };

    marker_file_format(results, column_count, set_count, &text);

    int rc = text.failed ? error_no_memory(err) : write_text(&text, path, err);
    arena_free(&scratch);
    return rc;
}
