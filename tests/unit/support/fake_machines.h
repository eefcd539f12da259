/* Small machines for the fake host. Each has CPUs 0-3, and sets HWLOC_SYNTHETIC to match. */
#pragma once

#include "fake_os.h"

/* PMU types. Memory channel n has the type FAKE_CHANNEL + n. */
enum { FAKE_CORE = 4, FAKE_ATOM = 8, FAKE_MSR, FAKE_POWER, FAKE_CHANNEL = 20 };

/* No PMU but the software one; CPUs 0-1 and 2-3 are its two sockets. */
struct fake_os *fake_bare_machine(const char *cpuinfo);
/* Sapphire Rapids with two sockets of two channels, 2 GHz, and that many core counters. */
struct fake_os *fake_intel(int counters);
/* Zen 4 with two sockets; amd_umc_0-1 are on the first and amd_umc_2-4 on the second. */
struct fake_os *fake_zen4(void);
/* One socket of a model (0xfe) that no built-in description knows: cpu_core 0-1, cpu_atom 2-3. */
struct fake_os *fake_hybrid(void);
