#include "perfctr/cpu_list.h"

#include <sched.h>
#include <string.h>

static int not_online(const struct machine *machine, int cpu, struct error *err)
{
    struct buffer online = { 0 };

    cpuset_format(&machine->cpus, &online);
    error_record(err, EINVAL, "CPU %d is offline or does not exist", cpu);
    error_remedy(err, "choose among %s", buffer_text(&online));
    buffer_free(&online);
    return -EINVAL;
}

static int add_cpus(struct cpu_list *list, const struct cpuset *cpus, const struct machine *machine,
                    struct error *err)
{
    CPUSET_FOR_EACH(cpu, cpus) {
        if (!cpuset_has(&machine->cpus, cpu))
            return not_online(machine, cpu, err);
        if (cpuset_has(&list->set, cpu))
            return error_set(err, EINVAL, "CPU %d is listed twice", cpu);
        cpuset_add(&list->set, cpu);
        list->cpus[list->count++] = cpu;
    }
    return 0;
}

static int add_affinity(struct cpu_list *list, const struct machine *machine, struct error *err)
{
    cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];
    struct cpuset allowed = { 0 };

    if (sched_getaffinity(0, sizeof mask, mask))
        return error_set(err, errno, "cannot read the affinity mask: %s", strerror(errno));
    CPUSET_FOR_EACH(cpu, &machine->cpus)
        if (CPU_ISSET_S((size_t)cpu, sizeof mask, mask))
            cpuset_add(&allowed, cpu);
    if (!cpuset_count(&allowed))
        return error_set(err, EINVAL, "no CPU of the affinity mask is online");
    return add_cpus(list, &allowed, machine, err);
}

static int add_listed(struct cpu_list *list, const char *text, struct machine *machine,
                      struct error *err)
{
    char *rest = arena_copy(&machine->arena, text);
    int rc = rest ? 0 : error_no_memory(err);

    while (!rc && rest) {
        char *range = text_trim(strsep(&rest, ","));
        struct cpuset cpus;

        if (!*range || !cpuset_parse(&cpus, range)) {
            error_record(err, EINVAL, "\"%.40s\" is neither a CPU nor a rising range of CPUs",
                         range);
            return error_remedy(err, "write a list such as 0,4-7");
        }
        rc = add_cpus(list, &cpus, machine, err);
    }
    return rc;
}

int cpu_list_make(struct cpu_list *list, const char *text, struct machine *machine,
                  struct error *err)
{
    list->count = 0;
    list->set = (struct cpuset){ 0 };
    if (!text)
        return add_affinity(list, machine, err);
    return add_listed(list, text, machine, err) ? error_prefix(err, "-c %.80s", text) : 0;
}
