#include "agent/lending/borrower.h"

#include "collectors/cgroup/cgroup_tree.h"
#include "common/text.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { MAX_FILE_BYTES = 1 << 20 }; /* a status lists all of its user's groups */

static int read_process_file(const struct process_trees *trees, pid_t pid, const char *name,
                             struct buffer *out, struct error *err)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%d/%s", trees->proc_root, pid, name);

    int rc = trees->os->read_file(trees->os, path, MAX_FILE_BYTES, out);
    if (rc != -ENOENT && rc != -ESRCH && rc != -EPERM)
        return rc ? error_set(err, -rc, "cannot read %s: %s", path, strerror(-rc)) : 0;
    error_record(err, ESRCH, "the agent cannot see process %d", pid);
    return error_remedy(err, "run the agent in the host's PID namespace and, if /proc has hidepid, "
                             "in the group of that mount's gid option");
}

/* The kernel escapes a newline in the name, so no line can be forged. */
static bool read_status(struct borrower *borrower, char *status)
{
    bool has_uid = false, has_memory = false;
    uint64_t uid = 0, real_uid = 0;

    for (char *line; (line = strsep(&status, "\n"));) {
        if (text_after(line, "Name:\t"))
            snprintf(borrower->program, sizeof borrower->program, "%s",
                     text_after(line, "Name:\t"));
        has_memory |= text_after(line, "VmSize:") != NULL;
        if (text_after(line, "Uid:") && text_next_word(&line)) {
            const char *real = text_next_word(&line), *effective = text_next_word(&line);

            has_uid =
                effective && text_to_u64(real, 10, &real_uid) && text_to_u64(effective, 10, &uid);
        }
    }
    borrower->uid = (uid_t)uid;
    borrower->real_uid = (uid_t)real_uid;
    return has_uid && has_memory;
}

int borrower_identify(struct borrower *borrower, const struct process_trees *trees, pid_t pid,
                      struct error *err)
{
    struct buffer status = { 0 };
    int rc = read_process_file(trees, pid, "status", &status, err);

    *borrower = (struct borrower){ pid };
    if (!rc && !read_status(borrower, status.data))
        rc = error_set(err, ESRCH, "process %d has ended", pid);
    buffer_free(&status);
    return rc;
}

/* Version 1 shows a process in the root cgroup from the start of its exit, and a cgroup that has
 * been removed looks like one without the controller. Either would lend the CPUs of others. */
static int require_alive(const struct process_trees *trees, pid_t pid, struct error *err)
{
    enum { FLAGS_AFTER_NAME = 7, FLAG_EXITING = 4 }; /* proc_pid_stat(5); PF_EXITING */
    struct buffer stat = { 0 };
    int rc = read_process_file(trees, pid, "stat", &stat, err);
    char *rest = rc ? NULL : strrchr(buffer_text(&stat), ')');
    const char *word = NULL;
    uint64_t flags = 0;

    for (int i = 0; rest && i <= FLAGS_AFTER_NAME; i++)
        word = text_next_word(&rest);
    if (!rc && (!word || !text_to_u64(word, 10, &flags) || flags & FLAG_EXITING))
        rc = error_set(err, ESRCH, "process %d has ended", pid);
    buffer_free(&stat);
    return rc;
}

int borrower_find_cpus(struct borrower *borrower, const struct process_trees *trees,
                       struct error *err)
{
    struct buffer text = { 0 };
    int rc = read_process_file(trees, borrower->pid, "cgroup", &text, err);

    if (!rc &&
        (rc = cgroup_cpus_of_process(trees->os, trees->cgroup_root, text.data, &borrower->cpus)))
        error_record(err, -rc, "cannot read the cpuset of process %d under %s: %s", borrower->pid,
                     trees->cgroup_root, strerror(-rc));
    buffer_free(&text);
    return rc ? rc : require_alive(trees, borrower->pid, err);
}
