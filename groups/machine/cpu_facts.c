#include "groups/machine/cpu_facts.h"

#include <ctype.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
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

void cpu_facts_features(const struct machine *machine, struct buffer *out)
{
    struct arena scratch = { 0 };
    char *rest = arena_copy(&scratch, machine->identity.features);

    out->failed |= !rest;
    for (const char *flag; rest && (flag = text_next_word(&rest));) {
        for (size_t i = 0; i < COUNT_OF(spellings); i++)
            if (!strcmp(flag, spellings[i].flag))
                flag = spellings[i].name;
        for (; *flag; flag++)
            buffer_add_char(out, (char)toupper((unsigned char)*flag));
        buffer_add_char(out, ' ');
    }
    arena_free(&scratch);
}

static bool has_pmu(const struct machine *machine, const char *prefix)
{
    VECTOR_FOR_EACH(name, machine->catalogue.pmus)
        if (text_after(*name, prefix))
            return true;
    return false;
}

struct cpu_facts cpu_facts_of(const struct machine *machine)
{
    const struct identity *id = &machine->identity;
    bool is_arm = !strcmp(id->vendor, "ARM");
    struct cpu_facts facts = {
        .family = is_arm ? 8 : (unsigned)id->family,
        .model = is_arm ? 0 : (unsigned)id->model,
        .stepping = (unsigned)id->stepping,
        .vendor = is_arm ? (unsigned)id->family : 0,
        .part = is_arm ? (unsigned)id->model : 0,
        .is_intel = !strcmp(id->vendor, "GenuineIntel"),
        .has_uncore =
            has_pmu(machine, "uncore_") || has_pmu(machine, "amd_df") || has_pmu(machine, "amd_l3"),
        .has_client_memory = has_pmu(machine, "uncore_imc") && has_pmu(machine, "uncore_arb"),
    };

#ifdef __x86_64__
    unsigned eax, ebx, ecx, edx;

    /* The leaf of architectural performance monitoring, which only Intel fills. */
    if (facts.is_intel && __get_cpuid(0xa, &eax, &ebx, &ecx, &edx)) {
        facts.pmu_version = eax & 0xff;
        facts.counters = eax >> 8 & 0xff;
        facts.counter_bits = eax >> 16 & 0xff;
        facts.fixed_counters = edx & 0x1f;
    }
#endif
    return facts;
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

int cpu_facts_supported(const struct catalogue *catalogue, struct buffer *out, struct error *err)
{
    struct names names = { 0 };
    int rc = catalogue_list(catalogue, BUILT_IN "cpus", ".cpu", &names, err);

    for (size_t i = 0; !rc && i < COUNT_OF(vendors); i++) {
        buffer_printf(out, "Supported %s processors:\n", vendors[i].name);
        for (size_t j = 0; !rc && j < names.count; j++) {
            const struct description *description;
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
