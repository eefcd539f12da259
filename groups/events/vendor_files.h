/* Private to vendor_*.c: finding the files of this CPU's event lists, and reading them. */
#pragma once

#include "groups/events/vendor_events.h"

#define MAP_FILE "mapfile.csv"
#define ARM_COMMON_FILE "common-and-microarch.json"

struct vendor_file {
    const char *path;
    const char *role; /* as in a vendor_event */
};

struct vendor_files {
    VECTOR(struct vendor_file) found;
    const char *passed_over;
};

int vendor_files_find(const struct machine *machine, struct arena *arena,
                      struct vendor_files *files, struct error *err);
/* Appends the files' events. */
int vendor_files_read(struct machine *machine, const struct vendor_files *files,
                      struct vendor_lists *lists, struct error *err);

struct json_t;
/* Fills in an event, whose name is set, from its entry in a list. False when memory runs out. */
bool vendor_entry_translate(const struct json_t *entry, bool on_intel, struct arena *arena,
                            struct vendor_event *event);
/* Capitals, and underscores for dots. NULL when memory runs out. */
char *vendor_spelling(struct arena *arena, const char *name);
