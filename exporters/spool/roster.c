#include "exporters/spool/roster.h"

#include "common/text.h"

#define SAME(trait) (1U << TRAIT_##trait)
#define SAME_KIND (SAME(DIALECT) | SAME(SPOOL_DIR))

/* From the strongest likeness to the weakest. A sink with another url and another database is a
 * different sink, and must not get the jobs' data that was meant for the former one. */
static const struct rule {
    unsigned traits;
    bool needs_spool_dir;
} rules[] = {
    { SAME(NAME) | SAME(DIALECT) },
    { SAME(NAME) },
    { SAME(SPOOL_DIR), .needs_spool_dir = true },
    { SAME(NAME_BUT_SCHEME) },
    { SAME_KIND | SAME(DATABASE) },
    { SAME_KIND | SAME(URL) },
};

const char *roster_spool_path(const char *spools, size_t place, struct buffer *path)
{
    buffer_truncate(path, 0);
    buffer_printf(path, "%s/%zu", spools, place + 1);
    return buffer_text(path);
}

bool roster_is_spool_name(const char *name)
{
    return text_is_digits(name);
}

void roster_load(struct roster *roster, const char *spools)
{
    struct buffer path = { 0 };

    for (size_t i = 0; i < ROSTER_PLACES; i++) {
        struct spool_label label = { 0 };
        bool found = spools && spool_label_read(roster_spool_path(spools, i, &path), &label);

        roster->places[i] = (struct roster_place){ found, found, NO_ENTRY, label.traits };
    }
    buffer_free(&path);
}

size_t roster_place_of(const struct roster *roster, size_t entry)
{
    size_t place = 0;

    while (place < ROSTER_PLACES && roster->places[place].entry != (int)entry)
        place++;
    return place;
}

static bool are_alike(const struct rule *rule, const struct sink_traits *a,
                      const struct sink_traits *b)
{
    for (int trait = 0; trait < TRAITS; trait++)
        if (rule->traits & 1U << trait && a->of[trait] != b->of[trait])
            return false;
    return !rule->needs_spool_dir || a->of[TRAIT_SPOOL_DIR];
}

/* A running sink goes before a spool that was left behind. */
static struct roster_place *find_alike(struct roster *roster, const struct roster *before,
                                       const struct rule *rule, const struct sink_traits *traits)
{
    struct roster_place *left_behind = NULL;

    for (size_t i = 0; i < ROSTER_PLACES; i++) {
        struct roster_place *place = &roster->places[i];

        if (!place->taken || place->entry != NO_ENTRY || !are_alike(rule, traits, &place->traits))
            continue;
        if (before->places[i].entry != NO_ENTRY)
            return place;
        if (!left_behind)
            left_behind = place;
    }
    return left_behind;
}

static struct roster_place *find_free(struct roster *roster)
{
    for (size_t i = 0; i < ROSTER_PLACES; i++)
        if (!roster->places[i].taken)
            return &roster->places[i];
    return NULL;
}

/* `rule` is NULL for a free place. False if an entry finds none. */
static bool seat_entries(struct roster *roster, const struct roster *before,
                         const struct rule *rule, const struct sink_settings *entries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (roster_place_of(roster, i) < ROSTER_PLACES)
            continue;

        const struct sink_traits traits = sink_traits_of(&entries[i]);
        struct roster_place *place =
            rule ? find_alike(roster, before, rule, &traits) : find_free(roster);
        if (place)
            *place = (struct roster_place){ true, place->has_spool, (int)i, traits };
        else if (!rule)
            return false;
    }
    return true;
}

int roster_assign(struct roster *roster, const struct sink_settings *entries, size_t count,
                  const char *spools, struct error *err)
{
    const struct roster before = *roster;

    for (size_t i = 0; i < ROSTER_PLACES; i++)
        roster->places[i].entry = NO_ENTRY;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        seat_entries(roster, &before, &rules[i], entries, count);
    if (!seat_entries(roster, &before, NULL, entries, count)) {
        error_record(err, ENOSPC, "former sinks have left too many spools in %s", spools);
        return error_remedy(err, "remove the spools that no sink uses, and restart the agent");
    }
    for (struct roster_place *place = roster->places; place < roster->places + ROSTER_PLACES;
         place++) {
        if (place->entry == NO_ENTRY)
            place->taken = place->has_spool;
        else if (spools && !entries[place->entry].spool_dir)
            place->has_spool = true;
    }
    return 0;
}
