#include "exporters/spool/spool.h"

#include "common/log.h"
#include "common/os/system_ops.h"
#include "exporters/spool/label.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NUMBER_DIGITS = 18 };

#define DRAFT_FILE "draft"

/* A folder's name that is too long for this has failed in spool_open(). */
#define PATH_OF(spool, number) path_of(spool, number, (char[PATH_MAX + 32]){ 0 })

static const char *path_of(const struct spool *spool, uint64_t number, char *path)
{
    snprintf(path, PATH_MAX + 32, "%s/%0*" PRIu64 ".spool", spool->folder, NUMBER_DIGITS, number);
    return path;
}

/* 0 for a name that is not a record's. */
static uint64_t number_of(const char *name)
{
    if (strspn(name, "0123456789") != NUMBER_DIGITS || strcmp(name + NUMBER_DIGITS, ".spool") != 0)
        return 0;
    return strtoull(name, NULL, 10);
}

bool spool_owns(const char *name)
{
    return number_of(name) || !strcmp(name, DRAFT_FILE) || !strcmp(name, SPOOL_LABEL_FILE);
}

static int read_header(const struct spool *spool, struct spool_file *file,
                       struct spool_record *record)
{
    char header[SPOOL_HEADER_BYTES];
    struct stat status;
    int fd = open(PATH_OF(spool, file->number), O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return -errno;

    ssize_t length = read(fd, header, sizeof header);
    file->bytes = fstat(fd, &status) ? 0 : (size_t)status.st_size;
    close(fd);
    return length < 0 ? -EBADMSG : spool_decode_header(header, (size_t)length, record);
}

static int visit_files(struct spool *spool, spool_visitor *visit, void *context)
{
    struct arena arena = { 0 };
    struct names names = { 0 };
    size_t too_new = 0, forbidden = 0;
    uint64_t first_forbidden = 0;
    int rc = linux_os.list_folder(&linux_os, spool->folder, &arena, &names);

    names_sort(&names);
    for (size_t i = names.count; !rc && i--;) {
        struct spool_record record;
        uint64_t number = number_of(names.items[i]);

        if (!number)
            continue;
        spool->last_number = MAX(spool->last_number, number);

        struct spool_file file = { number };
        rc = read_header(spool, &file, &record);
        if (rc == -ENOTSUP) {
            too_new++;
            rc = 0;
        } else if (rc == -EACCES) {
            forbidden++;
            first_forbidden = number;
            rc = 0;
        } else if (!rc || rc == -EBADMSG) {
            rc = visit(context, file, rc ? NULL : &record);
        }
    }
    if (!rc && too_new)
        log_warning("%s: %zu files are from a later release of hpmon, and are left unsent",
                    spool->folder, too_new);
    if (!rc && forbidden)
        log_warning("%zu spool files, from %s on, are left unsent: %s; give them to the agent's "
                    "user, and restart",
                    forbidden, PATH_OF(spool, first_forbidden), strerror(EACCES));
    arena_free(&arena);
    return rc;
}

/* And its parent, which default spools share. */
static int make_folder(const char *folder)
{
    char parent[PATH_MAX];

    snprintf(parent, sizeof parent, "%s", folder);
    mkdir(dirname(parent), 0755);
    return mkdir(folder, 0700);
}

int spool_open(struct spool *spool, spool_visitor *visit, void *context, struct error *err)
{
    int fd = -1, rc;

    if ((make_folder(spool->folder) && errno != EEXIST) ||
        (fd = open(spool->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        flock(fd, LOCK_EX | LOCK_NB))
        rc = -errno;
    else
        rc = visit_files(spool, visit, context);
    if (!rc) {
        spool->lock_fd = fd;
        return 0;
    }
    if (fd >= 0)
        close(fd);
    if (rc == -EWOULDBLOCK) {
        error_record(err, -rc, "the spool %s is in use", spool->folder);
        return error_remedy(err, "give each sink and each agent a spool_dir of its own");
    }
    error_record(err, -rc, "cannot open the spool %s: %s", spool->folder, strerror(-rc));
    return error_remedy(err, "spool_dir must be a folder that the agent's user can write to");
}

/* No fsync: the kernel writes the file when it suits, so that no job feels it, and not at all if it
 * is removed before. */
static int write_file(const struct spool *spool, uint64_t number)
{
    char draft[PATH_MAX + 32];

    snprintf(draft, sizeof draft, "%s/" DRAFT_FILE, spool->folder);

    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;

    int rc = buffer_write(&spool->file, fd);
    if (close(fd) && !rc)
        rc = -errno;
    if (!rc && rename(draft, PATH_OF(spool, number)))
        rc = -errno;
    if (rc)
        unlink(draft);
    return rc;
}

/* A new record is usually the next to be sent. */
static void keep_as_read(struct spool *spool, uint64_t number, const struct spool_record *record)
{
    buffer_truncate(&spool->plain, 0);
    buffer_append(&spool->plain, record->bytes, record->length);
    spool->last_read = *record;
    spool->last_read.bytes = spool->plain.data;
    spool->last_read_number = spool->plain.failed ? 0 : number;
}

int spool_write(struct spool *spool, const struct spool_record *record, bool compress,
                struct spool_file *file, struct error *err)
{
    uint64_t number = file->number ? file->number : spool->last_number + 1;

    spool->framer.only_frames = true;
    spool_encode(record, compress ? &spool->gzip : &spool->framer, &spool->file);

    int rc = spool->file.failed ? -ENOMEM : write_file(spool, number);
    if (rc == -ENOENT && !make_folder(spool->folder)) /* someone has tidied up */
        rc = write_file(spool, number);
    if (rc)
        return error_set(err, -rc, "cannot write to the spool %s: %s", spool->folder,
                         strerror(-rc));
    if (file->number)
        spool->last_read_number = 0;
    else
        keep_as_read(spool, number, record);
    spool->last_number = MAX(spool->last_number, number);
    *file = (struct spool_file){ number, spool->file.length };
    return 0;
}

int spool_read(struct spool *spool, uint64_t number, struct spool_record *record)
{
    int rc = 0;

    if (number != spool->last_read_number) {
        rc = linux_os.read_file(&linux_os, PATH_OF(spool, number), 2 * (size_t)SPOOL_MAX_BYTES,
                                &spool->file);
        if (!rc)
            rc = spool_decode(spool->file.data, spool->file.length, &spool->last_read,
                              &spool->plain);
        spool->last_read_number = rc ? 0 : number;
    }
    *record = spool->last_read;
    return rc;
}

void spool_remove(const struct spool *spool, uint64_t number)
{
    unlink(PATH_OF(spool, number));
}

void spool_close(struct spool *spool)
{
    if (spool->lock_fd >= 0)
        close(spool->lock_fd);
    spool->lock_fd = -1;
    spool->last_read_number = 0;
    gzip_free(&spool->gzip);
    gzip_free(&spool->framer);
    buffer_free(&spool->file);
    buffer_free(&spool->plain);
}
