#include "agent/cpu_counters.h"

#include "groups/metrics/status.h"

#include <string.h>

int meter_discover(struct meter *meter, const struct host *host, const struct config *config,
                   struct error *err)
{
    return meter_discover_with(meter, host, host, config, err);
}

int meter_discover_with(struct meter *meter, const struct host *host, const struct host *files,
                        const struct config *config, struct error *err)
{
    const struct search_paths paths = { config->group_paths, config->cpu_paths, config->event_paths,
                                        files };

    *meter = (struct meter){ 0 };

    int rc = machine_open(host, &paths, &meter->machine, err);
    return rc ? rc : machine_topology(meter->machine, &meter->topology, err);
}

int meter_add_group(struct meter *meter, const struct config *config, struct config_name name,
                    struct error *err)
{
    const struct group_options options = { config->kernel_mode };
    struct group *group = NULL;
    int rc = group_load(meter->machine, name.name, &options, &group, err);

    for (size_t i = 0; !rc && i < meter->groups.count; i++)
        if (!strcmp(meter->groups.items[i]->name, group->name)) {
            error_record(err, EINVAL, "two groups are named %s", group->name);
            rc = error_remedy(err, "rename or remove one");
        }
    if (rc)
        return name.origin ? error_prefix(err, "%s", name.origin) : rc;
    return VECTOR_ADD(&meter->machine->arena, &meter->groups, group) ? 0 : error_no_memory(err);
}

static int add_groups(struct meter *meter, const struct config *config, const char *const *names,
                      struct error *err)
{
    int rc = 0;

    for (; !rc && *names; names++)
        rc = meter_add_group(meter, config, (struct config_name){ *names }, err);
    return rc;
}

int meter_load(struct meter *meter, const struct config *config, struct error *err)
{
    static const char *const hardware[] = { "FLOPS_DP", "FLOPS_SP", "CPI", "MEM", "ENERGY", NULL };
    static const char *const software[] = { "SCHED", "FAULTS", NULL };
    int rc = 0;

    for (size_t i = 0; !rc && i < config->groups.count; i++)
        rc = meter_add_group(meter, config, config->groups.items[i], err);
    if (config->groups.count)
        return rc;
    rc = add_groups(meter, config, hardware, err);
    return rc || machine_has_core_pmu(meter->machine) ? rc
                                                      : add_groups(meter, config, software, err);
}

static void leave_out_isolated(const struct host *host, struct cpuset *cpus)
{
    static const char *const lists[] = { "isolated", "nohz_full" };
    struct cpuset listed;

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (!host_read_cpuset(host, &listed, "/sys/devices/system/cpu/%s", lists[i]))
            cpuset_subtract(cpus, &listed);
}

static struct cpuset wanted_cpus(const struct meter *meter, const struct config *config)
{
    struct cpuset cpus = meter->machine->cpus;

    cpuset_subtract(&cpus, &config->exclude_cpus);
    if (config->exclude_isolated_cpus)
        leave_out_isolated(meter->machine->host, &cpus);
    return cpus;
}

struct cpuset meter_core_cpus(const struct meter *meter, const struct config *config)
{
    return machine_needs_core_counters(meter->machine) ? wanted_cpus(meter, config)
                                                       : (struct cpuset){ 0 };
}

int meter_start(struct meter *meter, const struct config *config, struct error *err)
{
    const struct plan_options options = { VIEW_EXPORTS, config->pack,
                                          .cpus = wanted_cpus(meter, config), .lent = meter->lent };

    meter->health = arena_array(&meter->machine->arena, meter->groups.count, sizeof *meter->health);
    if (!meter->health)
        return error_no_memory(err);

    int rc = plan_make(meter->machine, meter->groups.items, meter->groups.count, &options,
                       &meter->plan, err);
    if (!rc)
        rc = session_open(meter->plan, &(struct session_target){ 0 }, &meter->session, err);
    if (!rc)
        meter_assess(meter);
    return rc;
}

void meter_close(struct meter *meter)
{
    session_close(meter->session);
    machine_close(meter->machine);
    *meter = (struct meter){ 0 };
}

static struct group_health assess(const struct meter *meter, const struct group *group)
{
    const struct cpuset *online = &meter->machine->cpus, *measured = &meter->plan->options.cpus;
    bool any_measured = cpuset_next(measured, 0) >= 0;
    struct group_health health = { 0 };

    CPUSET_FOR_EACH(cpu, online) {
        struct status status = group_status(group, session_counts(meter->session), cpu);

        health.cpus[status.state]++;
        health.mean_seconds += status.seconds;
        if (status.state > health.worst && (cpuset_has(measured, cpu) || !any_measured)) {
            health.worst = status.state;
            health.reason = status.reason;
        }
    }
    health.mean_seconds /= cpuset_count(online);
    return health;
}

void meter_assess(struct meter *meter)
{
    for (size_t i = 0; i < meter->groups.count; i++)
        meter->health[i] = assess(meter, meter->groups.items[i]);
}
