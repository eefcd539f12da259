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
    struct vendor_file *items;
    size_t count, capacity;
};

/* Appends to the files, in the arena. Where a folder has lists of other CPUs only, the first such
 * becomes `passed_over`, which lives as long as the machine. */
int vendor_files_find(struct machine *machine, struct arena *arena, struct vendor_files *files,
                      const char **passed_over, struct error *err);
/* Finds the files, and appends their events. */
int vendor_files_read(struct machine *machine, struct vendor_lists *lists, struct error *err);

struct json_t;
/* Fills in an event, whose name is set, from its entry in a list. False when memory runs out. */
bool vendor_entry_translate(const struct json_t *entry, bool on_intel, struct arena *arena,
                            struct vendor_event *event);
/* Capitals, and underscores for dots. NULL when memory runs out. */
char *vendor_spelling(struct arena *arena, const char *name);
