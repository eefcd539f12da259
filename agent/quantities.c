#include "agent/quantities.h"

#include <string.h>

const struct quantity quantities[] = {
    { "instructions_per_cycle", "Retired instructions per unhalted cycle.", .per_cpu = true },
    { "instructions_per_second", "Retired instructions per second.", "instructions_total",
      "Retired instructions." },
    { "cycles_per_second", "Unhalted cycles per second.", "cycles_total", "Unhalted cycles." },
    { "clock_hertz", "Mean clock rate while not halted.", .per_cpu = true },
    { "busy_ratio", "Share of the time not halted, in user or kernel mode.", .per_cpu = true },
    { "uncore_clock_hertz", "Clock rate of the mesh and the last-level cache." },

    { "flops_per_second", "Floating-point operations per second, single and double precision.",
      "flops_total", "Floating-point operations, single and double precision.", .per_cpu = true,
      .sum_of = { "dp_flops_per_second", "sp_flops_per_second" } },
    { "dp_flops_per_second", "Double-precision operations per second.", "dp_flops_total",
      "Double-precision operations.", .per_cpu = true },
    { "sp_flops_per_second", "Single-precision operations per second.", "sp_flops_total",
      "Single-precision operations.", .per_cpu = true },
    { "dp_vectorization_ratio", "Share of double-precision instructions that are packed." },
    { "sp_vectorization_ratio", "Share of single-precision instructions that are packed." },

    { "memory_bytes_per_second", "Memory traffic, read and written.", "memory_bytes_total",
      "Bytes read from and written to memory." },
    { "memory_read_bytes_per_second", "Memory traffic, read.", "memory_read_bytes_total",
      "Bytes read from memory." },
    { "memory_write_bytes_per_second", "Memory traffic, written.", "memory_write_bytes_total",
      "Bytes written to memory." },

    { "branch_misprediction_ratio", "Share of branches that were mispredicted." },
    { "branches_per_instruction", "Share of instructions that are branches." },

    { "package_power_watts", "Power of the processor package.", "package_energy_joules_total",
      "Energy used by the processor package." },
    { "dram_power_watts", "Power of the memory.", "dram_energy_joules_total",
      "Energy used by the memory." },

    { "context_switches_per_second", "Context switches per second.", "context_switches_total",
      "Context switches." },
    { "cpu_migrations_per_second", "Tasks that arrived from another CPU, per second.",
      "cpu_migrations_total", "Tasks that arrived from another CPU." },
    { "page_faults_per_second", "Page faults per second.", "page_faults_total", "Page faults." },
    { "minor_page_faults_per_second", "Page faults served from memory, per second.",
      "minor_page_faults_total", "Page faults served from memory." },
    { "major_page_faults_per_second", "Page faults that waited for a disk, per second.",
      "major_page_faults_total", "Page faults that waited for a disk." },
    { NULL },
};

const struct quantity *quantity_find(const char *name)
{
    for (const struct quantity *quantity = quantities; quantity->name; quantity++)
        if (!strcmp(quantity->name, name))
            return quantity;
    return NULL;
}
