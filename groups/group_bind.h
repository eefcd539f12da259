/* Adds what one core type makes of a group file to a group. */
#pragma once

#include "groups/group.h"

/* Adds a note where the events cover several instances of a unit but not all that the machine has:
 * a sum over them is then too small, and looks right. */
int note_unread_instances(struct group *group, const struct event_specs *specs,
                          struct machine *machine, struct error *err);

int group_bind(struct group *group, const struct group_file *file, struct machine *machine,
               size_t core_type, const struct group_options *options, struct error *err);
