#include "common/c_locale.h"
#include "common/log.h"
#include "likwid/system/node.h"

#include <likwid.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>

int cpustr_to_cpulist(const char *expression, int *cpus, int max)
{
    USE_C_LOCALE;
    struct likwid_node *node = expression && cpus && max > 0 ? node_get() : NULL;
    struct cpu_list list;
    struct error err = { 0 };

    if (!node)
        return 0;

    struct cpu_scope scope = node->scope;
    if (cpu_list_choose(&list, expression, &scope, getenv("LIKWID_SILENT"), node->machine, &err)) {
        log_error("%s", error_text(&err));
        return 0;
    }

    size_t count = MIN(list.count, (size_t)max);
    memcpy(cpus, list.cpus, count * sizeof *cpus);
    return (int)count;
}

int likwid_pinThread(int cpu)
{
    int rc = cpus_confine(&cpu, 1);

    if (rc)
        log_error("cannot pin to CPU %d: %s", cpu,
                  rc == -EINVAL ? "the CPU is not online, or not in this cpuset" : strerror(-rc));
    return !rc;
}

int likwid_pinProcess(int cpu)
{
    return likwid_pinThread(cpu);
}

int likwid_getProcessorId(void)
{
    return sched_getcpu();
}
