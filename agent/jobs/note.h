/* What a prolog tells of a job. As text it is the id and facts: "12 uid=1000 account=physics". */
#pragma once

#include "collectors/cgroup/job_facts.h"
#include "common/buffer.h"
#include "common/error.h"

struct job_note {
    char id[JOB_ID_SIZE];
    uid_t uid; /* or JOB_NO_UID */
    struct job_description description;
};

/* Appends one word. Blanks, "%" and what is not printable ASCII become "%" and two hex digits. */
void job_note_encode(const char *word, struct buffer *out);
void job_note_format(const struct job_note *note, struct buffer *out);
/* The text may be anything. */
int job_note_parse(struct job_note *note, const char *text, struct error *err);

/* PBS's prologue knows "12.server" and "12[3].server", whose cgroups may be "12" and "12.3". */
bool job_note_is_about(const char *note_id, const char *id);
/* Takes over what `news` knows, and keeps the rest. The kernel's word on GPUs beats a prolog's. */
void job_description_merge(struct job_description *description, const struct job_description *news);
