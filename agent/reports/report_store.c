#include "agent/reports/report_store.h"

#include "agent/reports/report_folder.h"
#include "agent/reports/report_json.h"
#include "agent/service/state_folders.h"
#include "common/log.h"
#include "common/os/worker.h"
#include "common/text.h"
#include "common/trouble.h"

#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#define START_PATIENCE_NS NS_PER_S
#define STOP_PATIENCE_NS (2 * NS_PER_S) /* for each file */

struct stored_report {
    TAILQ_ENTRY(stored_report) link;
    struct job_report report;
    char name[REPORT_NAME_SIZE];
    unsigned rotations;
    bool is_due;   /* to be written */
    bool has_file; /* or soon will */
};

TAILQ_HEAD(entries, stored_report);

/* The writer first reads the folder. It holds the lock to add or copy a report, and never while it
 * waits for the disk. */
struct report_store {
    struct entries entries; /* by their start or end, the latest first */
    struct entries dropped; /* whose files are yet to be removed */
    size_t keep;
    char boot_id[BOOT_ID_SIZE];
    char *path;
    struct report_folder folder;

    pthread_mutex_t lock;
    struct worker *writer;
    atomic_uint files_done;
    _Atomic enum { FOLDER_UNREAD, FOLDER_OPEN, FOLDER_UNUSABLE } folder_state;
    struct trouble writing; /* the writer's own */
};

static void free_entry(struct stored_report *entry)
{
    job_report_free(&entry->report);
    free(entry);
}

static void free_entries(struct entries *entries)
{
    for (struct stored_report *entry = TAILQ_FIRST(entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        free_entry(entry);
    }
    TAILQ_INIT(entries);
}

/* This and write_entry() are entered and left with the lock held. */
static void remove_dropped(struct report_store *store)
{
    struct entries dropped = TAILQ_HEAD_INITIALIZER(dropped);
    struct stored_report *entry;

    TAILQ_CONCAT(&dropped, &store->dropped, link);
    pthread_mutex_unlock(&store->lock);
    TAILQ_FOREACH(entry, &dropped, link)
    report_folder_remove(&store->folder, entry->name);
    free_entries(&dropped);
    pthread_mutex_lock(&store->lock);
}

/* The entry may be dropped meanwhile, but only this thread frees one that has a file. */
static bool write_entry(struct report_store *store, struct stored_report *entry,
                        struct job_report *copy)
{
    struct error err;
    int rc = job_report_copy(copy, &entry->report) ? 0 : error_no_memory(&err);

    entry->has_file = true;
    entry->is_due = false;
    pthread_mutex_unlock(&store->lock);
    if (!rc)
        rc = report_folder_write(&store->folder, entry->name, copy, &err);
    if (rc)
        trouble_begin(&store->writing, "job reports wait in memory: %s", error_text(&err));
    else
        trouble_end(&store->writing, "job reports are written again");
    store->files_done++;
    pthread_mutex_lock(&store->lock);
    entry->is_due |= rc != 0;
    return !rc;
}

static struct stored_report *first_due(const struct report_store *store)
{
    struct stored_report *entry = TAILQ_FIRST(&store->entries);

    while (entry && !entry->is_due)
        entry = TAILQ_NEXT(entry, link);
    return entry;
}

/* After a failure, the next report that falls due brings a new attempt at all of them. */
static void write_reports(struct report_store *store)
{
    struct job_report copy = { 0 };

    pthread_mutex_lock(&store->lock);
    remove_dropped(store);
    for (struct stored_report *entry;
         (entry = first_due(store)) && write_entry(store, entry, &copy);)
        continue;
    pthread_mutex_unlock(&store->lock);
    job_report_free(&copy);
}

static void mark_due(struct report_store *store, struct stored_report *entry)
{
    entry->is_due = true;
    if (store->writer)
        worker_nudge(store->writer);
}

static struct stored_report *find_run(const struct report_store *store,
                                      const struct job_identity *job)
{
    struct stored_report *entry;

    TAILQ_FOREACH(entry, &store->entries, link)
    {
        const struct job_report *report = &entry->report;

        if (report->instance == job->instance && !strcmp(report->boot_id, store->boot_id) &&
            !strcmp(report->id, job->id))
            return entry;
    }
    return NULL;
}

/* The latest knows of those that have been dropped. */
static int64_t count_runs(const struct report_store *store, const char *id)
{
    const struct stored_report *entry = TAILQ_FIRST(&store->entries);

    for (; entry; entry = TAILQ_NEXT(entry, link))
        if (!strcmp(entry->report.id, id) && !strcmp(entry->report.boot_id, store->boot_id))
            return entry->report.earlier_runs + 1;
    return 0;
}

static struct stored_report *new_entry(const struct report_store *store,
                                       const struct job_identity *job)
{
    struct stored_report *entry = calloc(1, sizeof *entry);

    if (!entry)
        return NULL;

    struct job_report *report = &entry->report;
    *report = (struct job_report){ .instance = job->instance,
                                   .earlier_runs = count_runs(store, job->id),
                                   .uid = JOB_NO_UID,
                                   .first_seen_ns = job->first_seen_ns };
    memcpy(report->boot_id, store->boot_id, sizeof report->boot_id);
    gethostname(report->hostname, sizeof report->hostname - 1);
    return entry;
}

static void add_rotation(struct report_store *store, const struct job_rotation *rotation)
{
    struct stored_report *known = find_run(store, rotation->job);
    struct stored_report *entry = known ? known : new_entry(store, rotation->job);

    if (!entry)
        return; /* the next rotation tries again */
    if (entry->report.state == JOB_INTERRUPTED)
        job_report_add_gap(&entry->report,
                           fmax(0, ns_to_seconds(rotation->wall_ns - entry->report.last_seen_ns) -
                                       rotation->seconds));
    job_report_add(&entry->report, rotation);
    if (!known) {
        report_folder_name(&entry->report, entry->name);
        TAILQ_INSERT_HEAD(&store->entries, entry, link);
    }
    if (entry->rotations++ % ROTATIONS_PER_WRITE == 0)
        mark_due(store, entry);
}

static void note_rotation(void *context, const struct job_rotation *rotation)
{
    struct report_store *store = context;

    pthread_mutex_lock(&store->lock);
    add_rotation(store, rotation);
    pthread_mutex_unlock(&store->lock);
}

static void drop_oldest(struct report_store *store)
{
    size_t past = 0;

    for (struct stored_report *entry = TAILQ_FIRST(&store->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (entry->report.state == JOB_RUNNING || ++past <= store->keep)
            continue;
        TAILQ_REMOVE(&store->entries, entry, link);
        if (entry->has_file && store->writer)
            TAILQ_INSERT_TAIL(&store->dropped, entry, link);
        else
            free_entry(entry);
    }
}

/* The job ended at some time in the last rotation, so the report ends with the one before. */
static void note_end(void *context, const struct job_identity *job, int64_t wall_ns)
{
    struct report_store *store = context;

    (void)wall_ns;
    pthread_mutex_lock(&store->lock);

    struct stored_report *entry = find_run(store, job);
    if (entry) {
        entry->report.state = JOB_ENDED;
        TAILQ_REMOVE(&store->entries, entry, link);
        TAILQ_INSERT_HEAD(&store->entries, entry, link);
        mark_due(store, entry);
        drop_oldest(store);
    }
    pthread_mutex_unlock(&store->lock);
}

void report_store_keep(struct report_store *store, size_t count)
{
    store->keep = count;
}

struct job_observer report_store_observer(struct report_store *store)
{
    return (struct job_observer){ note_rotation, note_end, store };
}

/* PBS writes "1234.server" where people, and some cgroups, leave the server out. */
static bool adds_server(const char *longer, const char *shorter)
{
    const char *rest = text_after(longer, shorter);

    return rest && rest[0] == '.' && isalpha((unsigned char)rest[1]);
}

static bool is_called(const struct job_report *report, const char *id)
{
    return !strcmp(report->id, id) || adds_server(report->id, id) || adds_server(id, report->id);
}

static int answer(const struct report_store *store, const char *id, uid_t uid, struct buffer *out,
                  struct error *err)
{
    const struct stored_report *entry;
    const struct job_report *latest = NULL;
    int rc = job_id_check(id, err);

    if (rc)
        return rc;
    TAILQ_FOREACH(entry, &store->entries, link)
    {
        const struct job_report *report = &entry->report;
        bool may_read = uid == 0 || (uid == report->uid && uid != JOB_NO_UID);

        if (may_read && is_called(report, id) &&
            (!latest || report->last_seen_ns > latest->last_seen_ns))
            latest = report;
    }
    if (latest)
        return job_report_encode(latest, out, err);
    /* The same words whether or not the job is somebody else's. */
    error_record(err, ENOENT, "this node has no report of a job %s%s", id, uid ? " of yours" : "");
    return error_remedy(err, "ask on a node of the job, by its SLURM_JOB_ID or PBS_JOBID; a job "
                             "shorter than the interval may go unseen");
}

int report_store_answer(struct report_store *store, const char *id, uid_t uid, struct buffer *out,
                        struct error *err)
{
    pthread_mutex_lock(&store->lock);

    int rc = answer(store, id, uid, out, err);
    pthread_mutex_unlock(&store->lock);
    return rc;
}

static struct stored_report *insert_past(struct report_store *store,
                                         const struct job_report *report)
{
    struct stored_report *entry = malloc(sizeof *entry), *older = TAILQ_FIRST(&store->entries);

    if (!entry)
        return NULL;
    *entry = (struct stored_report){ .report = *report };
    if (report->state == JOB_RUNNING) {
        entry->report.state = JOB_INTERRUPTED;
        mark_due(store, entry);
    }
    while (older && older->report.last_seen_ns > report->last_seen_ns)
        older = TAILQ_NEXT(older, link);
    if (older)
        TAILQ_INSERT_BEFORE(older, entry, link);
    else
        TAILQ_INSERT_TAIL(&store->entries, entry, link);
    return entry;
}

/* With a slow disk, a job that outlived the last agent has a new report before its old one is read.
 */
static struct stored_report *adopt(struct report_store *store, struct job_report *report)
{
    struct stored_report *known =
        strcmp(report->boot_id, store->boot_id) != 0
            ? NULL
            : find_run(store, &(struct job_identity){ report->id, report->instance });

    if (!known || known->has_file)
        return insert_past(store, report);
    if (!job_report_add_earlier(&known->report, report))
        return NULL;
    job_report_free(report);
    mark_due(store, known);
    return known;
}

static bool adopt_file(void *context, const char *name, struct job_report *report)
{
    struct report_store *store = context;

    pthread_mutex_lock(&store->lock);

    struct stored_report *entry = adopt(store, report);
    if (entry) {
        entry->has_file = true;
        snprintf(entry->name, sizeof entry->name, "%s", name);
    }
    pthread_mutex_unlock(&store->lock);
    store->files_done++;
    return entry != NULL;
}

static void use_folder(void *argument)
{
    struct report_store *store = argument;
    struct error problem;

    if (store->folder_state == FOLDER_UNREAD) {
        int rc = report_folder_open(&store->folder, store->path, adopt_file, store, &problem);

        if (rc)
            log_warning("job reports stay in memory: %s", error_text(&problem));
        store->folder_state = rc ? FOLDER_UNUSABLE : FOLDER_OPEN;
    }
    if (store->folder_state == FOLDER_OPEN)
        write_reports(store);
}

/* A sound disk is waited for, so that `hpmon job` knows all jobs once the agent is ready. */
static int start_writer(struct report_store *store, const char *path, struct error *err)
{
    static const struct worker_ops ops = { "hpmon-reports", use_folder };

    if (!(store->path = strdup(path)))
        return error_no_memory(err);

    int rc = worker_run(&ops, store, &store->writer, err);
    if (!rc && !worker_await(store->writer, worker_deadline(START_PATIENCE_NS)) &&
        store->folder_state == FOLDER_UNREAD)
        log_warning("%s is slow: earlier job reports are missing until the folder has been read",
                    path);
    return rc;
}

/* False if it hangs. A slow disk gets all the time that it needs. */
static bool await_writer(struct report_store *store)
{
    worker_nudge(store->writer);
    for (unsigned done = store->files_done;
         !worker_await(store->writer, worker_deadline(STOP_PATIENCE_NS)); done = store->files_done)
        if (done == store->files_done)
            return false;
    return true;
}

const char *report_store_folder(const struct config *config, char path[PATH_MAX])
{
    if (!config->reports.dir)
        return state_folder("jobs", path);
    return *config->reports.dir ? config->reports.dir : NULL;
}

int report_store_open(const struct system_ops *os, const struct config *config,
                      struct report_store **out, struct error *err)
{
    struct report_store *store = *out = malloc(sizeof *store);
    char path[PATH_MAX];
    struct error problem;

    if (!store)
        return error_no_memory(err);
    *store = (struct report_store){ TAILQ_HEAD_INITIALIZER(store->entries),
                                    TAILQ_HEAD_INITIALIZER(store->dropped), config->reports.keep,
                                    .folder.fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER };
    if (os_read_text(os, store->boot_id, sizeof store->boot_id, "/proc/sys/kernel/random/boot_id"))
        *store->boot_id = '\0';

    const char *folder = report_store_folder(config, path);
    if (folder && start_writer(store, folder, &problem))
        log_warning("job reports stay in memory: %s", error_text(&problem));
    return 0;
}

void report_store_close(struct report_store *store)
{
    struct stored_report *entry;

    if (!store)
        return;
    pthread_mutex_lock(&store->lock);
    TAILQ_FOREACH(entry, &store->entries, link)
    {
        if (entry->report.state == JOB_RUNNING) {
            entry->report.state = JOB_INTERRUPTED;
            entry->is_due = true;
        }
    }
    pthread_mutex_unlock(&store->lock);
    if (store->writer && !await_writer(store)) {
        log_warning("%s hangs: what was not written of the job reports is lost", store->path);
        return; /* it keeps the store */
    }
    worker_finish(store->writer, INT64_MAX);
    report_folder_close(&store->folder);
    free(store->path);
    free_entries(&store->dropped);
    free_entries(&store->entries);
    free(store);
}
