/* Why a PMU is missing: a hypervisor hides it, its driver is not loaded, or the kernel does not
 * know this CPU. Distributions backport drivers, so no version number is consulted. */
#include "agent/doctor/checks.h"

#include "collectors/perf/powercap.h"
#include "common/text.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { MAX_MODULE_LIST_BYTES = 16 * 1024 * 1024 };

static bool is_intel(const struct identity *cpu)
{
    return !strcmp(cpu->vendor, "GenuineIntel");
}

/* From Xeon 6 on, energy is no longer in the registers that the other RAPL drivers read. */
static bool has_tpmi(const struct identity *cpu)
{
    uint64_t model = cpu->model;
    bool xeon_6 = cpu->family == 6 && ((model >= 0xad && model <= 0xaf) || model == 0xdd);

    return is_intel(cpu) && (xeon_6 || cpu->family == 19);
}

/* The first row that fits stands. */
static const struct driver {
    const char *prefix; /* of its PMUs' names */
    const char *module;
    const char *otherwise;                      /* another way to the same numbers */
    bool (*serves)(const struct identity *cpu); /* NULL for all */
} drivers[] = {
    { "uncore_", "intel_uncore", "", is_intel },
    { "cstate_", "intel_cstate", "", is_intel },
    { "amd_l3", "amd_uncore", "" },
    { "amd_df", "amd_uncore", "" },
    { "amd_umc", "amd_uncore", "" },
    { "power", "intel_rapl_tpmi", "", has_tpmi },
    { "power", "rapl", "; or `modprobe intel_rapl_msr`, for energy from powercap", is_intel },
    { "power", "rapl", "" },
    { "nvidia_", "nvidia_cspmu", "" },
    { "arm_cmn", "arm_cmn", "" },
};

enum obstacle { OBSTACLE_HYPERVISOR, OBSTACLE_UNLOADED, OBSTACLE_OLD_KERNEL };

/* A family of counters that some group lacks. */
struct gap {
    const struct counter_family *family;
    const struct driver *driver;
    enum finding_level level;
};

static bool file_mentions(const struct system_ops *os, const char *path, const char *word)
{
    char text[256];

    return !os_read_text(os, text, sizeof text, "%s", path) && strcasestr(text, word);
}

static bool is_wsl(const struct machine *m)
{
    return file_mentions(m->os, "/proc/sys/kernel/osrelease", "microsoft");
}

/* Arm has no flag for it, so there the firmware's name for the machine has to do. */
static bool is_virtual(const struct machine *m)
{
    return strstr(m->identity.features, "hypervisor") || is_wsl(m) ||
           file_mentions(m->os, "/sys/class/dmi/id/sys_vendor", "QEMU") ||
           file_mentions(m->os, "/sys/class/dmi/id/product_name", "Virtual") ||
           file_mentions(m->os, "/proc/device-tree/compatible", "dummy-virt");
}

/* One of depmod's lists for the running kernel. It is empty where there is none. */
static void read_module_list(const struct system_ops *os, const char *name, struct buffer *list)
{
    char release[128], path[PATH_MAX];

    os_read_text(os, release, sizeof release, "/proc/sys/kernel/osrelease");
    snprintf(path, sizeof path, "/lib/modules/%s/%s", release, name);
    if (os->read_file(os, path, MAX_MODULE_LIST_BYTES, list))
        buffer_free(list);
}

/* True if the module names the CPUs that it serves, and this is none of them. */
static bool passes_over_this_cpu(const struct system_ops *os, const char *module)
{
    struct buffer aliases = { 0 };
    char cpu[4096], pattern[256], owner[64];
    bool names_cpus = false, matches = false;

    if (os_read_text(os, cpu, sizeof cpu, "/sys/devices/system/cpu/modalias"))
        return false;
    read_module_list(os, "modules.alias", &aliases);
    for (char *rest = aliases.data, *line; (line = strsep(&rest, "\n"));)
        if (text_after(line, "alias cpu:") &&
            sscanf(line, "alias %255s %63s", pattern, owner) == 2 && !strcmp(owner, module)) {
            names_cpus = true;
            matches |= !fnmatch(pattern, cpu, 0);
        }
    buffer_free(&aliases);
    return names_cpus && !matches;
}

static bool is_built_in(const struct system_ops *os, const char *module)
{
    struct buffer list = { 0 };
    char file[64];

    read_module_list(os, "modules.builtin", &list);
    for (char *dash = list.data; dash && (dash = strchr(dash, '-'));)
        *dash = '_';
    snprintf(file, sizeof file, "/%s.ko", module);

    bool found = strstr(buffer_text(&list), file) != NULL;
    buffer_free(&list);
    return found;
}

static const struct driver *driver_of(const struct machine *m, const char *pmu)
{
    if (!strcmp(pmu, POWERCAP_PMU)) /* ours, not the kernel's */
        return NULL;
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (text_after(pmu, drivers[i].prefix) &&
            (!drivers[i].serves || drivers[i].serves(&m->identity)))
            return &drivers[i];
    return NULL;
}

static bool is_loaded(const struct machine *m, const char *module)
{
    char state[32];

    VECTOR_FOR_EACH(pmu, &m->pmus.names)
        if (driver_of(m, *pmu) && !strcmp(driver_of(m, *pmu)->module, module))
            return true;
    return !os_read_text(m->os, state, sizeof state, "/sys/module/%s/initstate", module) ||
           is_built_in(m->os, module);
}

static enum obstacle obstacle_of(const struct machine *m, const struct driver *driver)
{
    if (is_virtual(m))
        return OBSTACLE_HYPERVISOR;
    return is_loaded(m, driver->module) || passes_over_this_cpu(m->os, driver->module)
               ? OBSTACLE_OLD_KERNEL
               : OBSTACLE_UNLOADED;
}

/* A description also lists units that only some models have. Only one that stops a group counts. */
static enum finding_level cost_of(const struct doctor *d, const struct counter_family *family)
{
    struct machine *m = d->cpu_counters.machine;
    struct pmu_sets pmu_sets;
    struct error absence;

    if (pmu_sets_of_family(m, &m->core_types[0], family, &pmu_sets, &absence) != -ENOTSUP)
        return FINDING_OK;
    return doctor_cost_of(d, &absence);
}

/* The costliest gap that the obstacle causes. Its level is FINDING_OK if there is none. */
static struct gap worst_gap(const struct doctor *d, enum obstacle obstacle)
{
    const struct machine *m = d->cpu_counters.machine;
    struct gap worst = { 0 };

    for (size_t type = 0; type < m->core_type_count && m->core_types[type].pmu; type++)
        VECTOR_FOR_EACH(family, &m->core_types[type].description->families) {
            struct gap gap = { family, driver_of(m, family->pmus) };

            if (gap.driver && (gap.level = cost_of(d, family)) > worst.level &&
                obstacle_of(m, gap.driver) == obstacle)
                worst = gap;
        }
    return worst;
}

static void explain_no_core_pmu(const struct machine *m, struct error *text)
{
    if (is_wsl(m)) {
        error_record(text, 0, "WSL offers no hardware counters (PMU)");
        error_remedy(text, "use WSL 2 on Windows 11 and run `wsl --update`; if there are still "
                           "none, run Linux on the machine itself");
    } else if (is_virtual(m)) {
        error_record(text, 0, "this virtual machine has no hardware counters (PMU)");
        error_remedy(text, "turn on the hypervisor's virtual PMU (QEMU: `-cpu host,pmu=on`; "
                           "VMware: vpmc.enable), or use a bare-metal instance");
    } else {
        error_record(text, 0, "the kernel found no hardware counters (PMU)");
        error_remedy(text, "`dmesg | grep -iE 'performance events|perfevents'` says whether the "
                           "firmware holds the counters or the kernel does not know this CPU");
    }
}

enum finding_level doctor_check_pmu(const struct doctor *d, struct error *text)
{
    if (!machine_has_core_pmu(d->cpu_counters.machine)) {
        explain_no_core_pmu(d->cpu_counters.machine, text);
        return doctor_unsupported_level(d);
    }

    struct gap gap = worst_gap(d, OBSTACLE_HYPERVISOR);
    if (!gap.family)
        return FOUND(FINDING_OK, text, "the kernel offers hardware counters");
    error_record(text, 0, "this virtual machine has the cores' counters, but no PMU %s (%s)",
                 gap.family->pmus, gap.family->title);
    error_remedy(text, "measure on the host, or use a bare-metal instance");
    return gap.level;
}

enum finding_level doctor_check_driver(const struct doctor *d, struct error *text)
{
    struct gap gap = worst_gap(d, OBSTACLE_UNLOADED);

    if (!machine_has_core_pmu(d->cpu_counters.machine))
        return FOUND(FINDING_UNKNOWN, text, "there is no PMU to judge by");
    if (!gap.family)
        return FOUND(FINDING_OK, text, "no group waits for a driver");
    error_record(text, 0, "the driver %s is not loaded, so there is no PMU %s (%s)",
                 gap.driver->module, gap.family->pmus, gap.family->title);
    error_remedy(text, "run `modprobe %s`, and name the module in /etc/modules-load.d/hpmon.conf%s",
                 gap.driver->module, gap.driver->otherwise);
    return gap.level;
}

enum finding_level doctor_check_kernel(const struct doctor *d, struct error *text)
{
    const struct machine *m = d->cpu_counters.machine;
    struct gap gap = worst_gap(d, OBSTACLE_OLD_KERNEL);

    if (!machine_has_core_pmu(m))
        return FOUND(FINDING_UNKNOWN, text, "there is no PMU to judge by");
    if (gap.family) {
        error_record(text, 0, "this kernel's %s driver offers no PMU %s (%s) on this CPU",
                     gap.driver->module, gap.family->pmus, gap.family->title);
        error_remedy(text, "use a newer kernel, unless the firmware hides the PMU%s",
                     gap.driver->otherwise);
        return gap.level;
    }
    /* Intel's core driver takes this name on a model that it does not know. */
    if (!file_mentions(m->os, PMU_FOLDER "/cpu/caps/pmu_name", "generic_arch"))
        return FOUND(FINDING_OK, text, "nothing shows the kernel to be too old for this CPU");
    error_record(text, 0,
                 "the kernel does not know this CPU, nor which event fits which counter, so "
                 "counts may be wrong");
    error_remedy(text, "use a newer kernel");
    return FINDING_WARNING;
}
