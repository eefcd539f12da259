/* Keeps the prologs' notes. A prolog runs once, and before its job's cgroup exists, so a note waits
 * for the job, and outlasts a restart of the agent. */
#pragma once

#include "agent/jobs/note.h"

enum { MAX_JOB_NOTES = 2048 };
#define JOB_NOTE_LIFE_NS (3600 * NS_PER_S) /* a site's other prologs may take minutes */

/* Zeroed means that there are none, and that they stay in memory. */
struct job_notes {
    struct kept_note *newest;
    struct state_file *file;
    bool is_unsaved;
};

/* Reads those that an earlier agent has saved, and saves them from now on. */
void job_notes_restore(struct job_notes *notes, int64_t now_ns);
void job_notes_save(struct job_notes *notes); /* if they have changed; it does not wait */
void job_notes_close(struct job_notes *notes);

/* Adds to an earlier note of that job, whose life starts anew. The oldest note makes room. */
int job_notes_add(struct job_notes *notes, const struct job_note *note, int64_t now_ns,
                  struct error *err);
bool job_notes_find(const struct job_notes *notes, const char *id, int64_t now_ns,
                    struct job_note *note);
