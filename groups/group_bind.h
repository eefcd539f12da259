/* Adds what one core type makes of a group file to a group. */
#pragma once

#include "groups/group.h"

int group_bind(struct group *group, const struct group_file *file, struct machine *machine,
               size_t core_type, const struct group_options *options, struct error *err);
