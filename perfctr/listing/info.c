/* -i. */
#include "perfctr/listing/listing.h"

#include "exporters/tables/table.h"
#include "groups/machine/cpu_facts.h"
#include "perfctr/results/results.h"

static void add_intel_counters(const struct cpu_facts *cpu, struct buffer *out)
{
    buffer_add(out, TABLE_RULE);
    buffer_printf(out,
                  "PERFMON version:\t\t\t%u\nPERFMON number of counters:\t\t%u\n"
                  "PERFMON width of counters:\t\t%u\nPERFMON number of fixed counters:\t%u\n",
                  cpu->pmu_version, cpu->counters, cpu->counter_bits, cpu->fixed_counters);
    buffer_printf(out, "PERFMON supports desktop memory controllers:\t%d\n",
                  cpu->has_client_memory);
}

void listing_add_cpu(struct machine *machine, struct buffer *out)
{
    const struct cpu_facts cpu = cpu_facts_of(machine);

    buffer_printf(out, "CPU family:\t%u\nCPU model:\t%u\nCPU vendor:\t%u\nCPU part:\t%u\n",
                  cpu.family, cpu.model, cpu.vendor, cpu.part);
    buffer_printf(out, "CPU short:\t%s\nCPU stepping:\t%u\nCPU features:\t",
                  machine->description->name, cpu.stepping);
    cpu_facts_features(machine, out);
    buffer_add(out, "\nCPU arch:\t" CPU_ARCHITECTURE "\n");
    if (cpu.is_intel)
        add_intel_counters(&cpu, out);
    buffer_printf(out, "PERFMON supports Uncore:\t%d\n", cpu.has_uncore);
    buffer_add(out, TABLE_RULE);
}

int listing_info(struct machine *machine, struct error *err)
{
    const struct result_info info = results_info(machine);
    struct buffer text = { .arena = &machine->arena };

    buffer_add(&text, TABLE_RULE);
    table_cpu(&info, &text);
    listing_add_cpu(machine, &text);

    int rc = cpu_facts_supported(&machine->catalogue, &text, err);
    return rc ? rc : output_print(&text, err);
}
