#include "groups/group_bind.h"

/* The instances of one family that the events name. Empty if a star names them all. */
static struct cpuset named_instances(const struct event_specs *specs,
                                     const struct description *description,
                                     const struct counter_family *family)
{
    struct cpuset named = { 0 };

    VECTOR_FOR_EACH(spec, specs) {
        int instance;

        if (!spec->counter || description_family(description, spec->counter, &instance) != family)
            continue;
        if (instance == EVERY_INSTANCE)
            return (struct cpuset){ 0 };
        if (instance < MAX_CPUS)
            cpuset_add(&named, instance);
    }
    return named;
}

int note_unread_instances(struct group *group, const struct event_specs *specs,
                          struct machine *machine, struct error *err)
{
    const struct core_type *type = &machine->core_types[0];

    VECTOR_FOR_EACH(family, &type->description->families) {
        struct cpuset named = named_instances(specs, type->description, family);
        struct pmu_sets pmu_sets;
        int present = 0, read = 0;

        if (cpuset_count(&named) < 2 || pmu_sets_of_family(machine, type, family, &pmu_sets, err))
            continue;
        for (size_t i = 0; i < pmu_sets.count - pmu_sets.spares; i++) {
            present += pmu_sets.items[i] != NULL;
            read += pmu_sets.items[i] && cpuset_has(&named, (int)i);
        }
        if (read == present)
            continue;

        const char *note = arena_printf(&machine->arena,
                                        "the group reads %d of this machine's %d %s units, so its "
                                        "sums may be too small; %s*C0 means all of them",
                                        read, present, family->name, family->name);
        if (!note || !VECTOR_ADD(&machine->arena, &group->notes, note))
            return error_no_memory(err);
    }
    return 0;
}
