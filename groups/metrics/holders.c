#include "groups/metrics/holders.h"

#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_NAMED = 3 };

/* What to call a process that is known to use the counters, or NULL. */
static const char *known_user(const char *program)
{
    static const char *const profilers[] = { "perf",           "hpmon-perfctr", "likwid-perfctr",
                                             "likwid-accessD", "pcm",           "vtune",
                                             "AMDuProfPcm" };

    for (size_t i = 0; i < COUNT_OF(profilers); i++)
        if (!strcmp(program, profilers[i]))
            return profilers[i];
    return strcmp(program, "hpmon") ? NULL : "the hpmon agent";
}

static void add_processes(const struct system_ops *os, struct buffer *causes)
{
    struct arena arena = { 0 };
    struct names entries = { 0 };
    int named = 0;

    os->list_folder(os, "/proc", &arena, &entries);
    VECTOR_FOR_EACH(pid, &entries) {
        char program[32];

        if (named == MOST_NAMED || !text_is_digits(*pid) || strtol(*pid, NULL, 10) == getpid() ||
            os_read_text(os, program, sizeof program, "/proc/%s/comm", *pid) ||
            !known_user(program))
            continue;
        buffer_printf(causes, "; %s is running as process %s", known_user(program), *pid);
        named++;
    }
    arena_free(&arena);
}

void holders_name(const struct plan *plan, struct error *err)
{
    const struct system_ops *os = plan->machine->os;
    struct buffer causes = { 0 };
    int64_t watchdog = 0;

    if (plan->slice_count > 1)
        buffer_printf(&causes, "; the group has more events than there are free counters "
                               "(split it over several -g)");
    os_read_number(os, &watchdog, "/proc/sys/kernel/nmi_watchdog");
    if (watchdog)
        buffer_printf(&causes, "; the NMI watchdog holds a counter "
                               "(`sysctl kernel.nmi_watchdog=0` frees it)");
    add_processes(os, &causes);
    if (causes.length && !causes.failed)
        error_remedy(err, "likely cause:%s", buffer_text(&causes) + 1);
    buffer_free(&causes);
}
