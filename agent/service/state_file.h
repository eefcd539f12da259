/* A list of JSON objects that outlasts the agent, as a file in $STATE_DIRECTORY/running. A thread
 * of its own reads and writes it, so a disk that hangs costs the records and holds up nothing. */
#pragma once

#include "common/base.h"

#include <jansson.h>

#define STATE_FILES_FOLDER "running"

enum state_file_use {
    STATE_FILE_KEEP,
    STATE_FILE_TAKE, /* reading removes it: for records that would be wrong after a crash */
};

struct state_file;

/* Waits a second at most for the records, and gives them as an array that the caller releases, or
 * as NULL. Trouble is logged. Returns NULL where nothing can be kept, which the other calls accept.
 * The name must be static. */
struct state_file *state_file_open(const char *name, enum state_file_use use, json_t **records);
/* Takes over the array, which must share nothing, and returns at once. It replaces the file. */
void state_file_save(struct state_file *file, json_t *records);
/* Waits two seconds at most for what is unwritten. */
void state_file_close(struct state_file *file);
bool state_file_owns(const char *name); /* of a file in the folder */
