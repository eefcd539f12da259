#include "agent/jobs/notes.h"

#include "agent/service/state_file.h"

#include <stdlib.h>

/* As text, a note takes a tenth of the memory. */
struct kept_note {
    struct kept_note *older;
    int64_t told_ns;
    char id[JOB_ID_SIZE], text[];
};

static bool has_expired(const struct kept_note *kept, int64_t now_ns)
{
    return now_ns - kept->told_ns >= JOB_NOTE_LIFE_NS;
}

static void drop(struct kept_note **link)
{
    struct kept_note *kept = *link;

    *link = kept->older;
    free(kept);
}

bool job_notes_find(const struct job_notes *notes, const char *id, int64_t now_ns,
                    struct job_note *note)
{
    struct error err;

    for (const struct kept_note *kept = notes->newest; kept && !has_expired(kept, now_ns);
         kept = kept->older)
        if (job_note_is_about(kept->id, id))
            return !job_note_parse(note, kept->text, &err);
    return false;
}

/* Drops the notes that the newest replaces or crowds out. */
static void prune(struct kept_note *newest)
{
    size_t count = 1;

    for (struct kept_note **link = &newest->older; *link;)
        if (count == MAX_JOB_NOTES || has_expired(*link, newest->told_ns) ||
            !strcmp((*link)->id, newest->id)) {
            drop(link);
        } else {
            link = &(*link)->older;
            count++;
        }
}

int job_notes_add(struct job_notes *notes, const struct job_note *note, int64_t now_ns,
                  struct error *err)
{
    struct buffer text = { 0 };
    struct job_note whole;

    if (!job_notes_find(notes, note->id, now_ns, &whole))
        whole = *note;
    if (note->uid != JOB_NO_UID)
        whole.uid = note->uid;
    job_description_merge(&whole.description, &note->description);
    job_note_format(&whole, &text);

    struct kept_note *kept = text.failed ? NULL : calloc(1, sizeof *kept + text.length + 1);
    if (kept) {
        kept->older = notes->newest;
        kept->told_ns = now_ns;
        memcpy(kept->id, whole.id, sizeof kept->id);
        memcpy(kept->text, text.data, text.length);
        notes->newest = kept;
        notes->is_unsaved = true;
        prune(kept);
    }
    buffer_free(&text);
    return kept ? 0 : error_no_memory(err);
}

void job_notes_restore(struct job_notes *notes, int64_t now_ns)
{
    json_t *records = NULL;

    notes->file = state_file_open("descriptions", STATE_FILE_KEEP, &records);
    for (size_t i = json_array_size(records); i--;) {
        const char *text = json_string_value(json_object_get(json_array_get(records, i), "job"));
        struct job_note note;
        struct error err;

        if (text && !job_note_parse(&note, text, &err))
            job_notes_add(notes, &note, now_ns, &err);
    }
    notes->is_unsaved = false;
    json_decref(records);
}

void job_notes_save(struct job_notes *notes)
{
    json_t *records = notes->file && notes->is_unsaved ? json_array() : NULL;

    if (!records)
        return;
    notes->is_unsaved = false;
    for (const struct kept_note *kept = notes->newest; kept; kept = kept->older)
        if (json_array_append_new(records, json_pack("{ss}", "job", kept->text)))
            notes->is_unsaved = true;
    state_file_save(notes->file, records);
}

void job_notes_close(struct job_notes *notes)
{
    job_notes_save(notes);
    state_file_close(notes->file);
    while (notes->newest)
        drop(&notes->newest);
}
