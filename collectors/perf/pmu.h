/* The kernel's PMUs and their encodings, read from sysfs as they are needed. */
#pragma once

#include "common/error.h"
#include "common/map.h"
#include "common/os/system_ops.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

enum pmu_kind {
    PMU_CORE,     /* counts per CPU or task, and tells user mode from kernel mode */
    PMU_SOFTWARE, /* the same, in the kernel's code */
    PMU_SHARED,   /* counts for many CPUs at once, and is opened on each CPU of `cpus` */
    PMU_OTHER,    /* counts per CPU or task, in all modes: msr */
};

struct pmu {
    const char *name;
    enum pmu_kind kind;
    uint32_t type;
    struct cpuset cpus; /* empty: every CPU */

    /* Private. */
    struct pmus *owner;
    struct map fields;
};

struct pmus {
    struct names names; /* sorted */

    /* Private. */
    const struct system_ops *os;
    struct arena *arena;
    struct map loaded;
};

struct encoding {
    uint64_t config[3];
    double scale; /* of an alias that has one, else 1 */
};

int pmus_list(struct pmus *pmus, const struct system_ops *os, struct arena *arena,
              struct error *err);
/* -ENOENT if the kernel has no such PMU. */
int pmus_get(struct pmus *pmus, const char *name, struct pmu **out, struct error *err);

/* Applies terms in perf's syntax, such as "event=0xc7,umask=1,edge" or "energy-pkg". A field or
 * alias that the PMU lacks gives -ENOENT; a value that does not fit its field, -ERANGE. */
int pmu_encode(struct pmu *pmu, const char *terms, struct encoding *encoding, struct error *err);
int pmu_set_field(struct pmu *pmu, const char *name, uint64_t value, struct encoding *encoding,
                  struct error *err);
int pmu_get_field(struct pmu *pmu, const char *name, const struct encoding *encoding,
                  uint64_t *value, struct error *err);
