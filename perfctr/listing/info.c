/* -i. */
#include "perfctr/listing/listing.h"

#include "exporters/tables/table.h"
#include "groups/machine/cpu_facts.h"
#include "perfctr/results/results.h"

#include <stdio.h>
#include <string.h>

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

static void add_cpu(struct machine *machine, struct buffer *out)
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

/* Frees the text. */
static int print(struct buffer *text, struct error *err)
{
    int rc = text->failed ? error_no_memory(err) : 0;

    if (!rc && (fputs(buffer_text(text), stdout) == EOF || fflush(stdout)))
        rc = error_set(err, EIO, "cannot write to standard output: %s", strerror(errno));
    buffer_free(text);
    return rc;
}

int listing_cpu(struct machine *machine, struct error *err)
{
    struct buffer text = { 0 };

    add_cpu(machine, &text);
    return print(&text, err);
}

int listing_info(const struct options *options, struct error *err)
{
    struct arena arena = { 0 };
    struct machine *machine = NULL;
    struct buffer text = { 0 };
    int rc = listing_open_machine(options, &arena, &machine, err);

    if (!rc) {
        const struct result_info info = results_info(machine);

        buffer_add(&text, TABLE_RULE);
        table_cpu(&info, &text);
        add_cpu(machine, &text);
        rc = cpu_facts_supported(&machine->catalogue, &text, err);
    }
    if (!rc)
        rc = print(&text, err);
    buffer_free(&text);
    machine_close(machine);
    arena_free(&arena);
    return rc;
}
