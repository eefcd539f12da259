#include "agent/reports/report_store.h"

#include "agent/reports/report_folder.h"
#include "agent/reports/report_json.h"
#include "common/log.h"
#include "common/text.h"
#include "common/thread.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

struct entry {
    TAILQ_ENTRY(entry) link;
    struct job_report report;
    char name[REPORT_NAME_SIZE];
    unsigned rotations;
    bool is_due;   /* to be written */
    bool has_file; /* or soon will */
};

TAILQ_HEAD(entries, entry);

/* Only the measuring thread changes reports and their list, so it reads them without the lock. The
 * writer holds the lock to copy a report, and never while it waits for the disk. */
struct report_store {
    struct entries entries; /* by their start or end, the latest first */
    struct entries dropped; /* whose files are yet to be removed */
    size_t keep;
    char boot_id[BOOT_ID_SIZE];
    struct report_folder folder;

    pthread_mutex_t lock;
    pthread_cond_t wake;
    pthread_t writer;
    bool has_writer, has_work, is_stopping;
    bool is_failing; /* the writer's own */
};

static void free_entry(struct entry *entry)
{
    job_report_free(&entry->report);
    free(entry);
}

static void free_entries(struct entries *entries)
{
    for (struct entry *entry = TAILQ_FIRST(entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        free_entry(entry);
    }
    TAILQ_INIT(entries);
}

/* The writer's functions are entered and left with the lock held. */
static void remove_dropped(struct report_store *store)
{
    struct entries dropped = TAILQ_HEAD_INITIALIZER(dropped);
    struct entry *entry;

    TAILQ_CONCAT(&dropped, &store->dropped, link);
    pthread_mutex_unlock(&store->lock);
    TAILQ_FOREACH(entry, &dropped, link)
    report_folder_remove(&store->folder, entry->name);
    free_entries(&dropped);
    pthread_mutex_lock(&store->lock);
}

/* The entry may be dropped meanwhile, but only this thread frees one that has a file. */
static bool write_entry(struct report_store *store, struct entry *entry, struct job_report *copy)
{
    struct error err;
    int rc = job_report_copy(copy, &entry->report) ? 0 : error_no_memory(&err);

    entry->has_file = true;
    entry->is_due = false;
    pthread_mutex_unlock(&store->lock);
    if (!rc)
        rc = report_folder_write(&store->folder, entry->name, copy, &err);
    if (rc && !store->is_failing)
        log_warning("job reports wait in memory: %s", error_text(&err));
    if (!rc && store->is_failing)
        log_info("job reports are written again");
    store->is_failing = rc != 0;
    pthread_mutex_lock(&store->lock);
    entry->is_due |= rc != 0;
    return !rc;
}

static struct entry *first_due(const struct report_store *store)
{
    struct entry *entry = TAILQ_FIRST(&store->entries);

    while (entry && !entry->is_due)
        entry = TAILQ_NEXT(entry, link);
    return entry;
}

/* After a failure, the next report that falls due brings a new attempt at all of them. */
static void *write_reports(void *argument)
{
    struct report_store *store = argument;
    struct job_report copy = { 0 };

    pthread_mutex_lock(&store->lock);
    while (store->has_work || !store->is_stopping) {
        if (!store->has_work) {
            pthread_cond_wait(&store->wake, &store->lock);
            continue;
        }
        store->has_work = false;
        remove_dropped(store);
        for (struct entry *entry; (entry = first_due(store)) && write_entry(store, entry, &copy);)
            continue;
    }
    pthread_mutex_unlock(&store->lock);
    job_report_free(&copy);
    return NULL;
}

static void mark_due(struct report_store *store, struct entry *entry)
{
    entry->is_due = store->has_work = true;
    pthread_cond_signal(&store->wake);
}

static struct entry *find_run(const struct report_store *store, const struct job_identity *job)
{
    struct entry *entry;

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
    const struct entry *entry = TAILQ_FIRST(&store->entries);

    for (; entry; entry = TAILQ_NEXT(entry, link))
        if (!strcmp(entry->report.id, id) && !strcmp(entry->report.boot_id, store->boot_id))
            return entry->report.earlier_runs + 1;
    return 0;
}

static struct entry *new_entry(const struct report_store *store, const struct job_identity *job)
{
    struct entry *entry = calloc(1, sizeof *entry);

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

static void note_rotation(void *context, const struct job_rotation *rotation)
{
    struct report_store *store = context;
    struct entry *known = find_run(store, rotation->job);
    struct entry *entry = known ? known : new_entry(store, rotation->job);

    if (!entry)
        return; /* the next rotation tries again */
    pthread_mutex_lock(&store->lock);
    job_report_add(&entry->report, rotation);
    if (!known) {
        report_folder_name(&entry->report, entry->name);
        TAILQ_INSERT_HEAD(&store->entries, entry, link);
    }
    if (entry->rotations++ % ROTATIONS_PER_WRITE == 0)
        mark_due(store, entry);
    pthread_mutex_unlock(&store->lock);
}

static void drop_oldest(struct report_store *store)
{
    size_t past = 0;

    for (struct entry *entry = TAILQ_FIRST(&store->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (entry->report.state == JOB_RUNNING || ++past <= store->keep)
            continue;
        TAILQ_REMOVE(&store->entries, entry, link);
        if (entry->has_file && store->has_writer)
            TAILQ_INSERT_TAIL(&store->dropped, entry, link);
        else
            free_entry(entry);
    }
}

/* The job ended at some time in the last rotation, so the report ends with the one before. */
static void note_end(void *context, const struct job_identity *job, int64_t wall_ns)
{
    struct report_store *store = context;
    struct entry *entry = find_run(store, job);

    (void)wall_ns;
    if (!entry)
        return;
    pthread_mutex_lock(&store->lock);
    entry->report.state = JOB_ENDED;
    TAILQ_REMOVE(&store->entries, entry, link);
    TAILQ_INSERT_HEAD(&store->entries, entry, link);
    mark_due(store, entry);
    drop_oldest(store);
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

int report_store_answer(const struct report_store *store, const char *id, uid_t uid,
                        struct buffer *out, struct error *err)
{
    const struct entry *entry;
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

static bool adopt_file(void *context, const char *name, const struct job_report *report)
{
    struct report_store *store = context;
    struct entry *entry = malloc(sizeof *entry), *older = TAILQ_FIRST(&store->entries);

    if (!entry)
        return false;
    *entry = (struct entry){ .report = *report, .has_file = true };
    strncat(entry->name, name, sizeof entry->name - 1);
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
    return true;
}

static int use_folder(struct report_store *store, const char *path, struct error *err)
{
    int rc = report_folder_open(&store->folder, path, adopt_file, store, err);

    if (!rc)
        rc = thread_start(&store->writer, write_reports, store, err);
    store->has_writer = !rc;
    return rc;
}

const char *report_store_folder(const struct config *config, struct buffer *path)
{
    const char *state = getenv("STATE_DIRECTORY"); /* a list, with colons */

    if (config->reports.dir)
        return *config->reports.dir ? config->reports.dir : NULL;
    if (!state || *state != '/')
        return NULL;
    buffer_printf(path, "%.*s/jobs", (int)strcspn(state, ":"), state);
    return path->failed ? NULL : path->data;
}

int report_store_open(const struct host *host, const struct config *config,
                      struct report_store **out, struct error *err)
{
    struct report_store *store = *out = malloc(sizeof *store);
    struct buffer path = { 0 };
    struct error problem;

    if (!store)
        return error_no_memory(err);
    *store = (struct report_store){ TAILQ_HEAD_INITIALIZER(store->entries),
                                    TAILQ_HEAD_INITIALIZER(store->dropped),
                                    config->reports.keep,
                                    .folder.fd = -1,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .wake = PTHREAD_COND_INITIALIZER };
    if (host_read_text(host, store->boot_id, sizeof store->boot_id,
                       "/proc/sys/kernel/random/boot_id"))
        *store->boot_id = '\0';

    const char *folder = report_store_folder(config, &path);
    if (folder && use_folder(store, folder, &problem)) {
        report_folder_close(&store->folder);
        log_warning("job reports stay in memory: %s", error_text(&problem));
    }
    buffer_free(&path);
    return 0;
}

void report_store_close(struct report_store *store)
{
    struct entry *entry;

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
    store->is_stopping = store->has_work = true;
    pthread_cond_signal(&store->wake);
    pthread_mutex_unlock(&store->lock);
    if (store->has_writer)
        pthread_join(store->writer, NULL);
    report_folder_close(&store->folder);
    free_entries(&store->entries);
    free(store);
}
