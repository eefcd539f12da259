/* -i. */
#include "perfctr/listing.h"

#include "exporters/table.h"
#include "perfctr/results.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#define ARCHITECTURE "x86_64"
#else
#define ARCHITECTURE "armv8"
#endif

/* The kernel's flags that LIKWID spells otherwise, beyond the letter case. */
static const struct {
    const char *flag, *name;
} spellings[] = {
    { "fpu", "FP" },        { "pni", "SSE3" },       { "ssse3", "SSSE" }, { "sse4_1", "SSE4.1" },
    { "sse4_2", "SSE4.2" }, { "avx512f", "AVX512" }, { "ht", "HTT" },
};

static const struct {
    const char *id, *name;
} vendors[] = { { "GenuineIntel", "Intel" }, { "AuthenticAMD", "AMD" }, { "ARM", "ARMv8" } };

static void add_features(struct machine *machine, struct buffer *out)
{
    char *rest = arena_copy(&machine->arena, machine->identity.features);

    out->failed |= !rest;
    for (const char *flag; rest && (flag = text_next_word(&rest));) {
        for (size_t i = 0; i < COUNT_OF(spellings); i++)
            if (!strcmp(flag, spellings[i].flag))
                flag = spellings[i].name;
        for (; *flag; flag++)
            buffer_add_char(out, (char)toupper((unsigned char)*flag));
        buffer_add_char(out, ' ');
    }
}

static void add_identity(struct machine *machine, struct buffer *out)
{
    const struct identity *id = &machine->identity;
    bool is_arm = !strcmp(id->vendor, "ARM");

    buffer_printf(out, "CPU family:\t%" PRIu64 "\nCPU model:\t%" PRIu64 "\n",
                  is_arm ? 8 : id->family, is_arm ? 0 : id->model);
    buffer_printf(out, "CPU vendor:\t%" PRIu64 "\nCPU part:\t%" PRIu64 "\n",
                  is_arm ? id->family : 0, is_arm ? id->model : 0);
    buffer_printf(out, "CPU short:\t%s\nCPU stepping:\t%" PRIu64 "\nCPU features:\t",
                  machine->description->name, id->stepping);
    add_features(machine, out);
    buffer_add(out, "\nCPU arch:\t" ARCHITECTURE "\n");
}

static bool has_pmu(const struct machine *machine, const char *prefix)
{
    VECTOR_FOR_EACH(name, machine->catalogue.pmus)
        if (text_after(*name, prefix))
            return true;
    return false;
}

/* From CPUID's leaf of architectural performance monitoring, which only Intel fills. */
static void add_intel_counters(const struct machine *machine, struct buffer *out)
{
    unsigned eax = 0, edx = 0;

    if (strcmp(machine->identity.vendor, "GenuineIntel") != 0)
        return;
#ifdef __x86_64__
    unsigned ebx, ecx;

    __get_cpuid(0xa, &eax, &ebx, &ecx, &edx);
#endif
    table_rule(out);
    buffer_printf(out,
                  "PERFMON version:\t\t\t%u\nPERFMON number of counters:\t\t%u\n"
                  "PERFMON width of counters:\t\t%u\nPERFMON number of fixed counters:\t%u\n",
                  eax & 0xff, eax >> 8 & 0xff, eax >> 16 & 0xff, edx & 0x1f);
    buffer_printf(out, "PERFMON supports desktop memory controllers:\t%d\n",
                  has_pmu(machine, "uncore_imc") &&
                      has_pmu(machine, "uncore_arb")); /* a client's uncore */
    ;
}

static int is_for_vendor(const struct catalogue *catalogue, const char *name, const char *vendor,
                         bool *found, struct error *err)
{
    const char *path = arena_printf(catalogue->arena, BUILT_IN "cpus/%s.cpu", name);
    struct lines lines;
    int rc = path ? catalogue_read(catalogue, path, &lines, err) : error_no_memory(err);

    *found = false;
    for (const char *line; !rc && (line = lines_next(&lines));)
        *found |= text_after(line, "match") && strstr(line, vendor);
    return rc;
}

static int add_supported(const struct catalogue *catalogue, struct buffer *out, struct error *err)
{
    struct names names = { 0 };
    int rc = catalogue_list(catalogue, BUILT_IN "cpus", ".cpu", &names, err);

    for (size_t i = 0; !rc && i < COUNT_OF(vendors); i++) {
        buffer_printf(out, "Supported %s processors:\n", vendors[i].name);
        for (size_t j = 0; !rc && j < names.count; j++) {
            struct description *description;
            bool found;

            rc = is_for_vendor(catalogue, names.items[j], vendors[i].id, &found, err);
            if (!rc && found &&
                !(rc = description_load(catalogue, names.items[j], &description, err)))
                buffer_printf(out, "\t%s\n", description->title);
        }
        buffer_add_char(out, '\n');
    }
    return rc;
}

static void add_cpu(struct machine *machine, struct buffer *out)
{
    add_identity(machine, out);
    add_intel_counters(machine, out);
    buffer_printf(out, "PERFMON supports Uncore:\t%d\n",
                  has_pmu(machine, "uncore_") || has_pmu(machine, "amd_df") ||
                      has_pmu(machine, "amd_l3"));
    table_rule(out);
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
        const struct report_info info = results_info(machine);

        table_rule(&text);
        table_cpu(&info, &text);
        add_cpu(machine, &text);
        rc = add_supported(&machine->catalogue, &text, err);
    }
    if (!rc)
        rc = print(&text, err);
    buffer_free(&text);
    machine_close(machine);
    arena_free(&arena);
    return rc;
}
