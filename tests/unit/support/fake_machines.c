/* The formats and aliases are those that the Linux drivers publish. */
#include "fake_machines.h"

#include <stdio.h>
#include <stdlib.h>

#define X86_FORMATS                                                                                \
    "format/umask config:8-15\nformat/edge config:18\nformat/inv config:23\n"                      \
    "format/cmask config:24-31\nevents/instructions event=0xc0\n"
#define INTEL_CORE                                                                                 \
    X86_FORMATS "format/event config:0-7\nformat/any config:21\nformat/in_tx config:32\n"          \
                "format/in_tx_cp config:33\nformat/offcore_rsp config1:0-63\n"                     \
                "events/cpu-cycles event=0x3c\n"                                                   \
                "events/topdown-retiring event=0x00,umask=0x80\n"                                  \
                "events/topdown-bad-spec event=0x00,umask=0x81\n"
#define PACKAGE_ENERGY                                                                             \
    "cpumask 0,2\nformat/event config:0-7\nevents/energy-pkg event=0x02\n"                         \
    "events/energy-pkg.scale 2.3283064365386962890625e-10\n"

struct fake_os *fake_bare_machine(const char *cpuinfo)
{
    struct fake_os *fake = fake_new();

    setenv("HWLOC_SYNTHETIC", "pack:2 [numa] l3:1 core:2 pu:1", 1);
    fake->tick_hz = 2e9;
    fake_write(fake, cpuinfo, "/proc/cpuinfo");
    fake_write(fake, "0-3\n", "/sys/devices/system/cpu/online");
    return fake;
}

static void add_msr(struct fake_os *fake)
{
    fake_add_pmu(fake, "msr", (struct fake_pmu){ FAKE_MSR },
                 "format/event config:0-63\nevents/tsc event=0x00\nevents/aperf event=0x01\n"
                 "events/mperf event=0x02");
}

static void add_channel(struct fake_os *fake, const char *prefix, int number, const char *files)
{
    struct fake_pmu pmu = { FAKE_CHANNEL + number, 4, .shared = true };
    char name[32];

    snprintf(name, sizeof name, "%s%d", prefix, number);
    fake_add_pmu(fake, name, pmu, files);
}

struct fake_os *fake_intel(int counters)
{
    struct fake_os *fake =
        fake_bare_machine("vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 143\n");

    fake_add_pmu(fake, "cpu", (struct fake_pmu){ FAKE_CORE, counters, true }, INTEL_CORE);
    add_msr(fake);
    fake_add_pmu(fake, "power", (struct fake_pmu){ FAKE_POWER, .shared = true },
                 PACKAGE_ENERGY "events/energy-ram event=0x03\n"
                                "events/energy-ram.scale 2.3283064365386962890625e-10");
    for (int channel = 0; channel < 2; channel++)
        add_channel(fake, "uncore_imc_", channel,
                    "cpumask 0,2\nformat/event config:0-7\nformat/umask config:8-15\n"
                    "format/edge config:18\nformat/thresh config:24-31");
    fake_add_pmu(fake, "uncore_imc_free_running_0",
                 (struct fake_pmu){ FAKE_CHANNEL - 1, .shared = true }, "cpumask 0,2");
    return fake;
}

struct fake_os *fake_zen4(void)
{
    struct fake_os *fake =
        fake_bare_machine("vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 17\n");

    fake_add_pmu(fake, "cpu", (struct fake_pmu){ FAKE_CORE, 6, true },
                 X86_FORMATS "format/event config:0-7,32-35");
    add_msr(fake);
    fake_add_pmu(fake, "power", (struct fake_pmu){ FAKE_POWER, .shared = true }, PACKAGE_ENERGY);
    for (int channel = 0; channel < 5; channel++) {
        add_channel(fake, "amd_umc_", channel,
                    "format/event config:0-7\nformat/rdwrmask config:8-9");
        fake_write(fake, channel < 2 ? "0" : "2",
                   "/sys/bus/event_source/devices/amd_umc_%d/cpumask", channel);
    }
    return fake;
}

struct fake_os *fake_hybrid(void)
{
    struct fake_os *fake =
        fake_bare_machine("vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 254\n");

    setenv("HWLOC_SYNTHETIC", "pack:1 [numa] l3:1 core:4 pu:1", 1);
    fake_add_pmu(fake, "cpu_core", (struct fake_pmu){ FAKE_CORE, 12, true }, INTEL_CORE "cpus 0-1");
    fake_add_pmu(fake, "cpu_atom", (struct fake_pmu){ FAKE_ATOM, 9, true }, INTEL_CORE "cpus 2-3");
    add_msr(fake);
    return fake;
}
