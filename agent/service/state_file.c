#include "agent/service/state_file.h"

#include "agent/service/state_folders.h"
#include "agent/service/state_format.h"
#include "agent/service/whole_file.h"
#include "common/log.h"
#include "common/os/worker.h"
#include "common/trouble.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define START_PATIENCE_NS NS_PER_S
#define STOP_PATIENCE_NS (2 * NS_PER_S)

enum { MAX_BYTES = 32 << 20, PATH_SIZE = PATH_MAX + NAME_MAX };

struct state_file {
    char folder[PATH_MAX], path[PATH_SIZE], draft[PATH_SIZE];
    enum state_file_use use;
    struct worker *worker;
    _Atomic(json_t *) loaded, unwritten; /* whoever swaps one out owns it */

    /* The thread's own. */
    bool has_read;
    struct trouble writing;
};

bool state_file_owns(const char *name)
{
    return !fnmatch("*.@(state|draft)", name, FNM_EXTMATCH);
}

/* With the sync, so that a loss of power does not bring the file back. */
static int remove_file(const struct state_file *file)
{
    int fd = open(file->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return -errno;

    int rc = unlink(file->path) || fsync(fd) ? -errno : 0;
    close(fd);
    return rc;
}

static json_t *read_records(const struct state_file *file)
{
    struct buffer bytes = { 0 };
    json_t *records = NULL;
    size_t damaged = 0;
    int rc = linux_os.read_file(&linux_os, file->path, MAX_BYTES, &bytes);

    if (rc != -ENOENT && file->use == STATE_FILE_TAKE) {
        int removal = remove_file(file);

        rc = rc ? rc : removal;
    }
    if (rc && rc != -ENOENT)
        log_warning("starting without %s: %s", file->path, strerror(-rc));
    if (!rc && !(records = state_format_decode(bytes.data, bytes.length, &damaged)))
        log_warning("starting without %s, which is from another release of hpmon", file->path);
    if (damaged)
        log_warning("%s is damaged: leaving out %zu of its lines", file->path, damaged);
    buffer_free(&bytes);
    return records;
}

static void write_records(struct state_file *file, const json_t *records)
{
    struct buffer bytes = { 0 };

    state_format_encode(records, &bytes);

    int rc = whole_file_write(file->folder, file->draft, file->path, &bytes);
    if (rc)
        trouble_begin(&file->writing, "cannot write %s: %s", file->path, strerror(-rc));
    else
        trouble_end(&file->writing, "%s is written again", file->path);
    buffer_free(&bytes);
}

static void use_disk(void *context)
{
    struct state_file *file = context;

    if (!file->has_read)
        file->loaded = read_records(file);
    file->has_read = true;

    json_t *records = atomic_exchange(&file->unwritten, NULL);
    if (records)
        write_records(file, records);
    json_decref(records);
}

static void release(void *context)
{
    struct state_file *file = context;

    json_decref(file->loaded);
    json_decref(file->unwritten);
    free(file);
}

struct state_file *state_file_open(const char *name, enum state_file_use use, json_t **records)
{
    static const struct worker_ops ops = { "hpmon-state", use_disk, release };
    struct state_file *file = calloc(1, sizeof *file);
    struct error problem;

    *records = NULL;
    if (!file || !state_folder(STATE_FILES_FOLDER, file->folder)) {
        free(file);
        return NULL;
    }
    file->use = use;
    snprintf(file->path, sizeof file->path, "%s/%s.state", file->folder, name);
    snprintf(file->draft, sizeof file->draft, "%s/%s.draft", file->folder, name);
    if (worker_run(&ops, file, &file->worker, &problem)) {
        log_warning("running without %s: %s", file->path, error_text(&problem));
        free(file);
        return NULL;
    }
    if (worker_await(file->worker, worker_deadline(START_PATIENCE_NS)))
        *records = atomic_exchange(&file->loaded, NULL);
    else
        log_warning("starting without %s: its disk does not answer", file->path);
    return file;
}

void state_file_save(struct state_file *file, json_t *records)
{
    if (!file || !records) {
        json_decref(records);
        return;
    }
    json_decref(atomic_exchange(&file->unwritten, records));
    worker_nudge(file->worker);
}

void state_file_close(struct state_file *file)
{
    if (!file)
        return;
    if (worker_await(file->worker, worker_deadline(STOP_PATIENCE_NS))) {
        worker_finish(file->worker, INT64_MAX);
    } else {
        log_warning("%s is not saved: its disk does not answer", file->path);
        worker_stop(file->worker);
    }
}
