#include "collectors/cgroup/job_cgroups.h"

#include <stdio.h>
#include <string.h>

/* Slurm's scope is in a slice of the root, or deeper where slurmd runs in a container. */
enum { USUAL_DEPTH = 2, GREATEST_DEPTH = 5, SEARCHED_FOLDERS = 64 };

struct walk {
    struct job_scan *scan;
    const struct job_places *places;
    struct error *err;
    bool failed;
    char path[JOB_PATH_SIZE];
    struct cgroup_mounts mounts;
    enum cgroup_hierarchy hierarchy;
    uid_t uid;
    int depth_left, folders_left;
    bool has_scope;
};

/* A job may end at any moment. A folder that is closed to us is no batch system's. */
static bool is_failure(int rc)
{
    return rc && rc != -ENOENT && rc != -ENODEV && rc != -ENOTDIR && rc != -EACCES;
}

static void note_failure(struct walk *walk, int rc, const char *path)
{
    if (walk->failed || !is_failure(rc))
        return;
    walk->failed = true;
    error_record(walk->err, -rc, "cannot read %s: %s", path, strerror(-rc));
}

static void enter(struct walk *walk, const char *name, folder_visitor *visit)
{
    const struct system_ops *os = walk->scan->os;
    size_t length = strlen(walk->path), room = sizeof walk->path - length;

    if (!walk->failed && (size_t)snprintf(walk->path + length, room, "%s/", name) < room)
        note_failure(walk, os->visit_subfolders(os, walk->path, visit, walk), walk->path);
    walk->path[length] = '\0';
}

/* Where several slurmd share a host, a job may be under more than one. */
static bool merge(struct job_scan *scan, const struct job_cgroup *job)
{
    VECTOR_FOR_EACH(known, &scan->jobs) {
        if (strcmp(known->name, job->name) != 0)
            continue;
        known->is_confined &= job->is_confined;
        known->cpus_error = known->cpus_error ? known->cpus_error : job->cpus_error;
        cpuset_unite(&known->cpus, &job->cpus);
        return true;
    }
    return false;
}

static void add_job(struct walk *walk, struct job_cgroup *job, const char *folder, uint64_t inode)
{
    struct job_scan *scan = walk->scan;

    if (walk->failed || (size_t)snprintf(job->path, sizeof job->path, "%s%s", walk->path, folder) >=
                            sizeof job->path)
        return;

    int rc = cgroup_read_cpus(scan->os, walk->hierarchy, job->path, &job->cpus);
    job->is_confined = !rc;
    job->cpus_error = is_failure(rc) ? -rc : 0;
    job->hierarchy = (int)walk->hierarchy;
    job->inode = inode;
    job->uid = walk->uid;
    if (merge(scan, job))
        return;
    if (scan->jobs.count == MAX_JOBS) {
        error_record(walk->err, E2BIG, "there are more than %d jobs", MAX_JOBS);
        walk->failed = true;
    } else if (!VECTOR_ADD(&scan->arena, &scan->jobs, *job)) {
        note_failure(walk, -ENOMEM, job->path);
    }
}

static void visit_slurm_job(void *walk, const char *name, uint64_t inode)
{
    struct job_cgroup job = { .is_sluid = false };

    job.is_sluid = job_name_sluid(name, job.name);
    if (job.is_sluid || job_name_slurm(name, job.name))
        add_job(walk, &job, name, inode);
}

static void visit_pbs_job(void *walk, const char *name, uint64_t inode)
{
    struct job_cgroup job = { .is_sluid = false };

    if (job_name_pbs(name, job.name))
        add_job(walk, &job, name, inode);
}

static void visit_slurm_user(void *context, const char *name, uint64_t inode)
{
    struct walk *walk = context;

    (void)inode;
    if (job_name_uid(name, &walk->uid))
        enter(walk, name, visit_slurm_job);
    walk->uid = JOB_NO_UID;
}

static void visit_pbs_service(void *walk, const char *name, uint64_t inode)
{
    (void)inode;
    if (job_folder_is_pbs_list(name))
        enter(walk, name, visit_pbs_job);
}

static void enter_pbs(struct walk *walk)
{
    char name[JOB_PATH_SIZE];

    snprintf(name, sizeof name, "%s.service", walk->places->pbs_prefix);
    enter(walk, name, visit_pbs_service);
}

static void visit_v1_top(void *walk, const char *name, uint64_t inode)
{
    (void)inode;
    if (job_folder_is_slurm_v1(name))
        enter(walk, name, visit_slurm_user);
}

static void visit_v2(void *context, const char *name, uint64_t inode)
{
    struct walk *walk = context;

    (void)inode;
    if (job_folder_is_slurm_v2(name)) {
        walk->has_scope = true;
        enter(walk, name, visit_slurm_job);
    } else if (walk->depth_left > 1 && job_folder_may_lead_on(name) && walk->folders_left-- > 0) {
        walk->depth_left--;
        enter(walk, name, visit_v2);
        walk->depth_left++;
    }
}

static void search_v2(struct walk *walk, int depth)
{
    walk->depth_left = depth;
    walk->folders_left = SEARCHED_FOLDERS;
    walk->path[0] = '\0';
    enter(walk, walk->places->cgroup_root, visit_v2);
}

static void scan_v2(struct walk *walk)
{
    walk->hierarchy = CGROUP_UNIFIED;
    search_v2(walk, USUAL_DEPTH);
    if (!walk->has_scope)
        search_v2(walk, GREATEST_DEPTH);
    snprintf(walk->path, sizeof walk->path, "%s/", walk->places->cgroup_root);
    enter_pbs(walk);
}

static void scan_v1(struct walk *walk, enum cgroup_hierarchy hierarchy)
{
    const char *root = walk->places->cgroup_root, *mount = walk->mounts.folders[hierarchy];

    walk->hierarchy = hierarchy;
    snprintf(walk->path, sizeof walk->path, "%s/", root);
    enter(walk, mount, visit_v1_top);
    snprintf(walk->path, sizeof walk->path, "%s/%s/", root, mount);
    enter_pbs(walk);
}

/* Which hierarchies have jobs depends on the site's plugins. Where jobs have cpusets, one that is
 * only in another hierarchy is what a past job left behind. It would pass for a job that has the
 * whole node. */
static void scan_hierarchies(struct walk *walk)
{
    struct job_scan *scan = walk->scan;

    for (enum cgroup_hierarchy i = 0; i < CGROUP_UNIFIED && !scan->jobs.count; i++) {
        if (*walk->mounts.folders[i] && (i == CGROUP_CPUSET || !scan->had_cpusets))
            scan_v1(walk, i);
        scan->had_cpusets |= i == CGROUP_CPUSET && scan->jobs.count;
    }
}

int job_scan_run(struct job_scan *scan, const struct job_places *places, struct error *err)
{
    struct walk walk = { scan, places, err, .uid = JOB_NO_UID };

    scan->jobs.count = 0;
    note_failure(&walk, cgroup_find_mounts(scan->os, places->cgroup_root, &walk.mounts),
                 places->cgroup_root);
    if (walk.mounts.is_v1)
        scan_hierarchies(&walk);
    else
        scan_v2(&walk);
    return walk.failed ? error_negative(err->code) : 0;
}

void job_scan_free(struct job_scan *scan)
{
    arena_free(&scan->arena);
    buffer_free(&scan->text);
}

bool job_cgroups_match(const struct job_cgroup *a, const struct job_cgroup *b)
{
    return (a->hierarchy != b->hierarchy || a->inode == b->inode) && !strcmp(a->name, b->name);
}
