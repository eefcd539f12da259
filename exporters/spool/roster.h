/* Which entry of a config is which sink, across reloads and restarts. Each sink has a place, and a
 * place's number names its default spool. So a backlog stays with an entry whose url or database is
 * corrected, and when the entries change their order. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "exporters/spool/label.h"

/* Enough for a full config of each dialect. */
enum { ROSTER_PLACES = 48, NO_ENTRY = -1 };

struct roster {
    struct roster_place {
        bool taken;     /* by a running sink, or by a spool that one has left */
        bool has_spool; /* the default one */
        int entry;      /* of the config */
        struct sink_traits traits;
    } places[ROSTER_PLACES];
};

/* Finds the spools of earlier runs. `spools` is the folder of the default ones, or NULL. */
void roster_load(struct roster *roster, const char *spools);
/* Gives each entry the place of the sink that is most like it, or else a free one. */
int roster_assign(struct roster *roster, const struct sink_settings *entries, size_t count,
                  const char *spools, struct error *err);
size_t roster_place_of(const struct roster *roster, size_t entry);

/* Replaces the buffer's contents. */
const char *roster_spool_path(const char *spools, size_t place, struct buffer *path);
bool roster_is_spool_name(const char *name);
