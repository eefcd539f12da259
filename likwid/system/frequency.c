/* Clocks, from the files of cpufreq and of Intel's uncore driver. */
#include "common/log.h"
#include "common/os/system_ops.h"

#include <likwid.h>

#define CPU_FILE "/sys/devices/system/cpu/cpu%d/cpufreq/%s"
#define UNCORE_FILE "/sys/devices/system/cpu/intel_uncore_frequency/package_%02d_die_00/%s"

static uint64_t cpu_khz(int cpu, const char *file)
{
    int64_t khz = 0;

    os_read_number(&linux_os, &khz, CPU_FILE, cpu, file);
    return (uint64_t)khz;
}

static uint64_t uncore_mhz(int socket, const char *file)
{
    int64_t khz = 0;

    os_read_number(&linux_os, &khz, UNCORE_FILE, socket, file);
    return (uint64_t)khz / 1000;
}

static char *cpu_text(int cpu, const char *file)
{
    char text[4096];

    return os_read_text(&linux_os, text, sizeof text, CPU_FILE, cpu, file) ? NULL : strdup(text);
}

int freq_init(void)
{
    return 0;
}

void freq_finalize(void)
{
}

uint64_t freq_getCpuClockCurrent(int cpu)
{
    return cpu_khz(cpu, "scaling_cur_freq");
}

uint64_t freq_getCpuClockMin(int cpu)
{
    return cpu_khz(cpu, "scaling_min_freq");
}

uint64_t freq_getCpuClockMax(int cpu)
{
    return cpu_khz(cpu, "scaling_max_freq");
}

uint64_t freq_getConfCpuClockMin(int cpu)
{
    return cpu_khz(cpu, "cpuinfo_min_freq");
}

uint64_t freq_getConfCpuClockMax(int cpu)
{
    return cpu_khz(cpu, "cpuinfo_max_freq");
}

char *freq_getGovernor(int cpu)
{
    return cpu_text(cpu, "scaling_governor");
}

char *freq_getAvailGovs(int cpu)
{
    return cpu_text(cpu, "scaling_available_governors");
}

char *freq_getAvailFreq(int cpu)
{
    return cpu_text(cpu, "scaling_available_frequencies");
}

uint64_t freq_getUncoreFreqMin(int socket)
{
    return uncore_mhz(socket, "min_freq_khz");
}

uint64_t freq_getUncoreFreqMax(int socket)
{
    return uncore_mhz(socket, "max_freq_khz");
}

uint64_t freq_getUncoreFreqCur(int socket)
{
    return uncore_mhz(socket, "current_freq_khz");
}

static void refuse(const char *setting, const char *owner, int number)
{
    log_error("setting the %s of %s %d is not supported: hpmon never changes a machine", setting,
              owner, number);
    errno = ENOTSUP;
}

uint64_t freq_setCpuClockMin(int cpu, uint64_t khz)
{
    (void)khz;
    refuse("lowest clock", "CPU", cpu);
    return 0;
}

uint64_t freq_setCpuClockMax(int cpu, uint64_t khz)
{
    (void)khz;
    refuse("highest clock", "CPU", cpu);
    return 0;
}

int freq_setGovernor(int cpu, const char *governor)
{
    (void)governor;
    refuse("governor", "CPU", cpu);
    return 0;
}

int freq_setUncoreFreqMin(int socket, uint64_t mhz)
{
    (void)mhz;
    refuse("lowest uncore clock", "socket", socket);
    return -ENOTSUP;
}

int freq_setUncoreFreqMax(int socket, uint64_t mhz)
{
    (void)mhz;
    refuse("highest uncore clock", "socket", socket);
    return -ENOTSUP;
}
