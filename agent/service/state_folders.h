/* The folders in which the agent keeps what outlasts it. */
#pragma once

#include "config/config.h"
#include "exporters/spool/roster.h"

#include <limits.h>

/* The path of a folder in $STATE_DIRECTORY, or NULL if there is no such variable. */
const char *state_folder(const char *name, char path[PATH_MAX]);
/* Gives the folder of the sinks' default spools, and what earlier runs have left there. The path is
 * empty if there is no such folder, or if its disk hangs. */
int state_folders_find_spools(char path[PATH_MAX], struct roster *roster, struct error *err);
/* For root, before it becomes the config's user. Logs what it cannot give away. */
void state_folders_hand_over(const struct config *config);
