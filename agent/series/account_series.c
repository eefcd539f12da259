/* The accounts' series. */
#include "agent/series/series.h"

static struct family family_of(enum account_figure figure)
{
    static const char *const help[ACCOUNT_FIGURE_COUNT] = {
        [ACCOUNT_JOULES] = "Package energy of the account's jobs, estimated shares included.",
        [ACCOUNT_FLOPS] = "Floating-point operations of the account's jobs.",
        [ACCOUNT_CPU_SECONDS] = "CPU time allocated to its jobs, or used where that is unknown.",
    };

    return (struct family){ "account", account_figure_names[figure], help[figure], true };
}

void account_series_list(void)
{
    for (enum account_figure figure = 0; figure < ACCOUNT_FIGURE_COUNT; figure++)
        family_print(family_of(figure), "account");
}

void account_series_add(struct accounts *accounts, const struct job_rotation *rotation,
                        int64_t now_ns)
{
    const double amounts[ACCOUNT_FIGURE_COUNT] = {
        [ACCOUNT_JOULES] =
            job_rotation_value(rotation, "package_power_watts").value * rotation->seconds,
        [ACCOUNT_FLOPS] =
            job_rotation_value(rotation, "flops_per_second").value * rotation->seconds,
        [ACCOUNT_CPU_SECONDS] = rotation->allocated_cpu_seconds,
    };
    struct account_use *account =
        accounts_use(accounts, rotation->job->description.details[JOB_ACCOUNT], now_ns);

    for (enum account_figure figure = 0; account && figure < ACCOUNT_FIGURE_COUNT; figure++)
        account_counter_add(&account->counters[figure], amounts[figure], now_ns);
}

void account_series_emit(struct accounts *accounts, struct part_builder *part, int64_t now_ns)
{
    for (struct account_use *account = accounts->first; account; account = account->next) {
        const struct labels labels = { { { "account", account->name } }, 1 };

        for (enum account_figure figure = 0; figure < ACCOUNT_FIGURE_COUNT; figure++)
            part_emit(part, family_of(figure), &labels,
                      account_counter_show(&account->counters[figure], now_ns,
                                           part->config->jobs.account_delay_ns));
    }
}
