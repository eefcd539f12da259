#include "collectors/perf/pmu.h"

#include "collectors/perf/powercap.h"
#include "common/text.h"

#include <stdio.h>
#include <string.h>

enum { TERMS_SIZE = 512 };

/* A format file, such as "config:0-7,32-35". A value fills the bits from the lowest up. */
struct field {
    size_t word;
    uint64_t bits;
};

int pmus_list(struct pmus *pmus, const struct system_ops *os, struct arena *arena,
              struct error *err)
{
    *pmus = (struct pmus){ .os = os, .arena = arena };

    /* A kernel without perf, or a container without sysfs, simply has no PMUs. */
    int rc = os->list_folder(os, PMU_FOLDER, arena, &pmus->names);
    if (rc && rc != -ENOENT && rc != -EACCES)
        return error_set(err, -rc, "cannot list " PMU_FOLDER ": %s", strerror(-rc));
    if (powercap_exists(os) && !VECTOR_ADD(arena, &pmus->names, POWERCAP_PMU))
        return error_no_memory(err);
    names_sort(&pmus->names);
    return 0;
}

static int read_pmu(struct pmu *pmu, const struct system_ops *os)
{
    int64_t type = PERF_TYPE_SOFTWARE;

    pmu->type = PERF_TYPE_SOFTWARE;
    pmu->kind = PMU_SOFTWARE;
    if (!strcmp(pmu->name, "software")) /* its type is part of the kernel's ABI */
        return 0;

    if (!strcmp(pmu->name, POWERCAP_PMU)) {
        pmu->type = POWERCAP_TYPE;
        pmu->kind = PMU_SHARED;
        return powercap_cpus(os, &pmu->cpus);
    }

    int rc = os_read_number(os, &type, PMU_FOLDER "/%s/type", pmu->name);
    if (rc)
        return rc;
    pmu->type = (uint32_t)type;
    pmu->kind = PMU_CORE;
    rc = os_read_cpuset(os, &pmu->cpus, PMU_FOLDER "/%s/cpus", pmu->name);
    if (rc != -ENOENT)
        return rc;
    if (!strcmp(pmu->name, "cpu"))
        return 0;
    rc = os_read_cpuset(os, &pmu->cpus, PMU_FOLDER "/%s/cpumask", pmu->name);
    pmu->kind = rc ? PMU_OTHER : PMU_SHARED;
    return rc == -ENOENT ? 0 : rc;
}

int pmus_get(struct pmus *pmus, const char *name, struct pmu **out, struct error *err)
{
    if ((*out = map_get(&pmus->loaded, name)))
        return 0;
    if (names_find(&pmus->names, name) < 0 && strcmp(name, "software") != 0)
        return error_set(err, ENOENT, "the kernel has no PMU named %s", name);

    struct pmu *pmu = ARENA_NEW(pmus->arena, struct pmu);
    if (!pmu || !(pmu->name = arena_copy(pmus->arena, name)))
        return error_no_memory(err);
    pmu->owner = pmus;

    int rc = read_pmu(pmu, pmus->os);
    if (rc)
        return error_set(err, -rc, "cannot read " PMU_FOLDER "/%s: %s", name, strerror(-rc));
    if (!map_put(&pmus->loaded, pmus->arena, pmu->name, pmu))
        return error_no_memory(err);
    *out = pmu;
    return 0;
}

static bool parse_field(char *text, struct field *field)
{
    static const char *const words[] = { "config", "config1", "config2" };
    const char *word = strsep(&text, ":");
    struct cpuset bits; /* bit ranges are written like CPU lists */

    if (!cpuset_parse(&bits, text ? text : "0-63") || cpuset_next(&bits, 64) >= 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (!strcmp(word, words[i])) {
            *field = (struct field){ i, bits.words[0] };
            return true;
        }
    return false;
}

static bool is_file_name(const char *name)
{
    return *name && *name != '.' && !strchr(name, '/');
}

static int find_field(struct pmu *pmu, const char *name, const struct field **out,
                      struct error *err)
{
    struct field parsed;
    char text[128];

    if ((*out = map_get(&pmu->fields, name)))
        return 0;
    snprintf(text, sizeof text, "%s", name);

    int rc = is_file_name(name) ? 0 : -ENOENT;
    if (!rc && !text_after(name, "config"))
        rc = os_read_text(pmu->owner->os, text, sizeof text, PMU_FOLDER "/%s/format/%s", pmu->name,
                          name);
    if (rc == -ENOMEM)
        return error_no_memory(err);
    if (rc == -EIO || rc == -EMFILE || rc == -ENFILE)
        return error_set(err, -rc, "cannot read the field %s of the PMU %s: %s", name, pmu->name,
                         strerror(-rc));
    if (rc || !parse_field(text, &parsed))
        return error_set(err, ENOENT, "the PMU %s has no field %s", pmu->name, name);

    *out = map_get_or_add(&pmu->fields, pmu->owner->arena, name, &parsed, sizeof parsed);
    return *out ? 0 : error_no_memory(err);
}

int pmu_set_field(struct pmu *pmu, const char *name, uint64_t value, struct encoding *encoding,
                  struct error *err)
{
    const struct field *field;
    int rc = find_field(pmu, name, &field, err);

    if (rc)
        return rc;

    uint64_t word = encoding->config[field->word] & ~field->bits, rest = value;
    for (uint64_t bits = field->bits; bits; bits &= bits - 1, rest >>= 1)
        word |= (rest & 1) << __builtin_ctzll(bits);
    if (rest) /* the drivers would drop the surplus silently, and count something else */
        return error_set(err, ERANGE, "0x%llx does not fit the %d bits of %s on the PMU %s",
                         (unsigned long long)value, __builtin_popcountll(field->bits), name,
                         pmu->name);
    encoding->config[field->word] = word;
    return 0;
}

int pmu_get_field(struct pmu *pmu, const char *name, const struct encoding *encoding,
                  uint64_t *value, struct error *err)
{
    const struct field *field;
    int rc = find_field(pmu, name, &field, err), position = 0;

    if (rc)
        return rc;
    *value = 0;
    for (uint64_t bits = field->bits; bits; bits &= bits - 1)
        *value |= (encoding->config[field->word] >> __builtin_ctzll(bits) & 1) << position++;
    return 0;
}

/* "field=value", or "field" for 1. */
static int apply_field(struct pmu *pmu, char *term, struct encoding *encoding, struct error *err)
{
    const char *name = strsep(&term, "=");
    uint64_t value = 1;

    if (term && !text_to_u64(term, 0, &value))
        return error_set(err, EINVAL, "the value \"%s\" of %s is not a number", term, name);
    return pmu_set_field(pmu, name, value, encoding, err);
}

static int apply_alias(struct pmu *pmu, const char *alias, struct encoding *encoding,
                       struct error *err)
{
    const struct system_ops *os = pmu->owner->os;
    char text[TERMS_SIZE], *rest = text;
    int rc = is_file_name(alias) ? 0 : -ENOENT;

    if (pmu->type == POWERCAP_TYPE) {
        encoding->scale = POWERCAP_JOULES;
        if (!(rc = powercap_encode(os, alias, &encoding->config[0])))
            return 0;
    } else if (!rc) {
        rc = os_read_text(os, text, sizeof text, PMU_FOLDER "/%s/events/%s", pmu->name, alias);
    }
    if (rc == -ENOENT)
        return error_set(err, ENOENT, "the kernel's PMU %s has no event %s", pmu->name, alias);
    if (rc)
        return error_set(err, -rc, "cannot read the event %s: %s", alias, strerror(-rc));
    while (rest)
        if ((rc = apply_field(pmu, strsep(&rest, ","), encoding, err)))
            return rc;

    rc = os_read_text(os, text, sizeof text, PMU_FOLDER "/%s/events/%s.scale", pmu->name, alias);
    if (rc && rc != -ENOENT)
        return error_set(err, -rc, "cannot read the scale of %s: %s", alias, strerror(-rc));
    if (!rc)
        encoding->scale = text_read_double(text, NULL);
    return 0;
}

int pmu_encode(struct pmu *pmu, const char *terms, struct encoding *encoding, struct error *err)
{
    char text[TERMS_SIZE], *rest = text;
    int rc = 0;

    if ((size_t)snprintf(text, sizeof text, "%s", terms) >= sizeof text)
        return error_set(err, E2BIG, "an event's terms are limited to %d bytes", TERMS_SIZE - 1);
    while (rest && !rc) {
        char *term = strsep(&rest, ",");
        bool bare = !strchr(term, '=');

        rc = apply_field(pmu, term, encoding, err);
        if (rc == -ENOENT && bare)
            rc = apply_alias(pmu, term, encoding, err);
    }
    return rc;
}
