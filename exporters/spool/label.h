/* The one file of a spool that is no rotation: whose spool it is, what that sink has lost, and
 * what it has learned about its server. */
#pragma once

#include "common/endpoints.h"

#define SPOOL_LABEL_FILE "sink"

/* Checksums of the settings by which a sink is recognised after a change. */
enum sink_trait {
    TRAIT_DIALECT,
    TRAIT_SPOOL_DIR, /* the config's own, if it has one */
    TRAIT_NAME,
    TRAIT_NAME_BUT_SCHEME,
    TRAIT_DATABASE,
    TRAIT_URL,
    TRAITS
};

struct sink_traits {
    uint32_t of[TRAITS];
};

struct spool_label {
    struct sink_traits traits; /* without TRAIT_SPOOL_DIR, since the label is in that folder */
    uint64_t points_dropped;
    bool is_victoria; /* the server, when it last stored points */
};

struct sink_traits sink_traits_of(const struct sink_settings *settings);

/* False if there is none, or if it is damaged. */
bool spool_label_read(const char *folder, struct spool_label *label);
/* In place and always at the same length, so that it works on a full disk. Returns 0 or -errno. */
int spool_label_write(const char *folder, const struct spool_label *label);
