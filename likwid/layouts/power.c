#include "collectors/perf/powercap.h"
#include "common/log.h"
#include "likwid/system/energy.h"

#include <math.h>
#include <sched.h>

/* In PowerData's `domain` after a failure. */
enum { NOT_MEASURED = -1 };

typedef __typeof__((PowerData){ 0 }.before) steps_t;

static PowerInfo info;
static bool has_info;

static void describe_clocks(int cpu)
{
    static const char folder[] = "/sys/devices/system/cpu";
    int64_t bias = 0, socket = 0;

    os_read_number(&linux_os, &bias, "%s/cpu%d/power/energy_perf_bias", folder, cpu);
    os_read_number(&linux_os, &socket, "%s/cpu%d/topology/physical_package_id", folder, cpu);
    info.baseFrequency = (double)timer_getCpuClock() / 1e6;
    info.minFrequency = (double)freq_getConfCpuClockMin(cpu) / 1e3;
    info.uncoreMinFreq = (double)freq_getUncoreFreqMin((int)socket);
    info.uncoreMaxFreq = (double)freq_getUncoreFreqMax((int)socket);
    info.perfBias = (uint8_t)bias;
}

int power_init(int cpu)
{
    struct energy_reading unused;
    struct error errors[NUM_POWER_DOMAINS];
    int64_t microwatts = 0;

    info = (PowerInfo){ 0 };
    has_info = true;
    describe_clocks(cpu);
    for (PowerType type = PKG; type < NUM_POWER_DOMAINS; type++) {
        bool works = !energy_read(cpu, type, &unused, &errors[type]);

        info.domains[type] =
            (PowerDomain){ type, works ? POWER_DOMAIN_SUPPORT_STATUS : 0, JOULES_PER_STEP };
        info.hasRAPL |= works;
    }
    if (!powercap_design_power(&linux_os, cpu, &microwatts)) {
        info.domains[PKG].tdp = (double)microwatts;
        info.domains[PKG].supportFlags |= POWER_DOMAIN_SUPPORT_INFO;
    }
#ifndef LIKWID_OLD_STRUCTS
    info.statusRegWidth = 8 * sizeof(steps_t);
    info.numDomains = NUM_POWER_DOMAINS;
#endif
    if (!info.hasRAPL)
        log_warning("power_init: %s", error_text(&errors[PKG]));
    return info.hasRAPL;
}

PowerInfo_t get_powerInfo(void)
{
    if (!has_info)
        power_init(sched_getcpu());
    return &info;
}

__attribute__((destructor)) void power_finalize(void)
{
    energy_close_all();
    has_info = false;
}

static int give_up(PowerData *data, const char *call, const struct error *err)
{
    data->domain = NOT_MEASURED;
    log_error("%s: %s", call, error_text(err));
    return error_negative(err->code);
}

int power_start(PowerData_t data, int cpu, PowerType type)
{
    struct energy_reading now;
    struct error err;

    if (!data)
        return -EINVAL;
    if (energy_read(cpu, type, &now, &err))
        return give_up(data, __func__, &err);
    *data = (PowerData){ (int)type, (steps_t)now.steps, (steps_t)now.steps };
    return 0;
}

static int stop(PowerData *data, int cpu, PowerType type, struct error *err)
{
    struct energy_reading now;
    int rc = energy_read(cpu, type, &now, err);

    if (rc)
        return rc;
    if (data->domain != (int)type)
        return error_set(err, EINVAL, "power_start has not started this domain");
    data->after = (steps_t)now.steps;
    if (data->after - data->before <= now.unbroken_steps)
        return 0;
    error_record(err, ERANGE, "the counter was reset or may have wrapped since power_start");
    return error_remedy(err, "in a long measurement, call power_stop every %d seconds",
                        (int)(POWERCAP_READ_EVERY_NS / NS_PER_S));
}

int power_stop(PowerData_t data, int cpu, PowerType type)
{
    struct error err;

    if (!data)
        return -EINVAL;
    return stop(data, cpu, type, &err) ? give_up(data, __func__, &err) : 0;
}

/* Only graphics, which can be switched off, may truly use no energy. */
double power_printEnergy(const PowerData *data)
{
    if (!data || data->domain == NOT_MEASURED ||
        (data->after == data->before && data->domain != PP1))
        return NAN;
    return (double)(data->after - data->before) * JOULES_PER_STEP;
}
