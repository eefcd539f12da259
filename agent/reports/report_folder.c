#include "agent/reports/report_folder.h"

#include "agent/reports/report_json.h"
#include "common/log.h"
#include "common/os/system_ops.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAFT_NAME ".draft" /* one writer, so one is enough, and a crash leaves no heap of them */

#define PATH_SIZE (PATH_MAX + REPORT_NAME_SIZE)
#define PATH_OF(folder, name) path_of(folder, name, (char[PATH_SIZE]){ 0 })

static const char *path_of(const struct report_folder *folder, const char *name, char *path)
{
    snprintf(path, PATH_SIZE, "%s/%s", folder->path, name);
    return path;
}

void report_folder_name(const struct job_report *report, char name[REPORT_NAME_SIZE])
{
    snprintf(name, REPORT_NAME_SIZE, "job-%s-%" PRId64 "-%" PRIu64 ".json", report->id,
             report->first_seen_ns / NS_PER_MS, report->instance);
}

bool report_folder_owns(const char *name)
{
    return !strcmp(name, DRAFT_NAME) ||
           !fnmatch("job-*-+([0-9])-+([0-9]).json", name, FNM_EXTMATCH);
}

static int read_report(const char *path, struct job_report *report, struct error *err)
{
    struct buffer file = { 0 };
    int rc = linux_os.read_file(&linux_os, path, JOB_REPORT_MAX_BYTES, &file);

    if (rc)
        error_record(err, -rc, "%s", strerror(-rc));
    else
        rc = job_report_decode(report, file.data, file.length, err);
    buffer_free(&file);
    return rc ? error_prefix(err, "%s", path) : 0;
}

static int visit_files(const struct report_folder *folder, report_visitor *visit, void *context)
{
    struct arena arena = { 0 };
    struct names names = { 0 };
    struct error problem;
    size_t unread = 0;
    int rc = linux_os.list_folder(&linux_os, folder->path, &arena, &names);

    for (size_t i = 0; !rc && i < names.count; i++) {
        struct job_report report = { 0 };

        if (fnmatch("job-*.json", names.items[i], 0))
            continue;
        if (read_report(PATH_OF(folder, names.items[i]), &report, &problem))
            unread++;
        else if (visit(context, names.items[i], &report))
            continue;
        else
            rc = -ENOMEM;
        job_report_free(&report);
    }
    if (unread)
        log_warning("leaving %zu job report%s unread, such as %s", unread, unread == 1 ? "" : "s",
                    error_text(&problem));
    arena_free(&arena);
    return rc;
}

int report_folder_open(struct report_folder *folder, const char *path, report_visitor *visit,
                       void *context, struct error *err)
{
    int rc;

    folder->fd = -1;
    if (snprintf(folder->path, sizeof folder->path, "%s", path) >= PATH_MAX)
        rc = -ENAMETOOLONG;
    else if ((mkdir(path, 0700) && errno != EEXIST) ||
             (folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
             flock(folder->fd, LOCK_EX | LOCK_NB))
        rc = -errno;
    else
        rc = visit_files(folder, visit, context);
    if (!rc)
        return 0;
    error_record(err, -rc, "cannot use %s: %s", path,
                 rc == -EWOULDBLOCK ? "another agent uses the folder" : strerror(-rc));
    return error_remedy(err, "reports.dir must be a folder of its own that the agent's user can "
                             "write to");
}

void report_folder_close(struct report_folder *folder)
{
    if (folder->fd >= 0)
        close(folder->fd);
    folder->fd = -1;
}

/* Without the sync, a crash could leave the new name with none of the contents. */
static int write_draft(const char *path, const struct buffer *bytes)
{
    unlink(path);

    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;

    int rc = buffer_write(bytes, fd);
    if (!rc && fdatasync(fd))
        rc = -errno;
    return close(fd) && !rc ? -errno : rc;
}

static int replace_file(const struct report_folder *folder, const char *name,
                        const struct buffer *bytes)
{
    const char *draft = PATH_OF(folder, DRAFT_NAME);
    int rc = write_draft(draft, bytes);

    if (rc == -ENOENT && !mkdir(folder->path, 0700)) /* someone has tidied up */
        rc = write_draft(draft, bytes);
    if (!rc && rename(draft, PATH_OF(folder, name)))
        rc = -errno;
    if (rc)
        unlink(draft);
    return rc;
}

int report_folder_write(const struct report_folder *folder, const char *name,
                        const struct job_report *report, struct error *err)
{
    struct buffer bytes = { 0 };
    int rc = job_report_encode(report, &bytes, err);

    if (!rc && (rc = replace_file(folder, name, &bytes)))
        error_record(err, -rc, "cannot write %s: %s", PATH_OF(folder, name), strerror(-rc));
    buffer_free(&bytes);
    return rc;
}

void report_folder_remove(const struct report_folder *folder, const char *name)
{
    unlink(PATH_OF(folder, name));
}
