#include "agent/reports/report_index.h"

#include "agent/reports/report_folder.h"
#include "common/os/system_ops.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_BYTES = 4 << 20 }; /* twenty times what it needs, since a crash repeats records */

#define INDEX_PATH(folder, number) index_path(folder, number, (char[REPORT_PATH_SIZE]){ 0 })

static const char *index_path(const char *folder, uint32_t number, char *path)
{
    snprintf(path, REPORT_PATH_SIZE, "%s/index-%" PRIu32, folder, number / REPORTS_PER_INDEX);
    return path;
}

size_t index_records_of(const struct job_report *report, uint32_t number,
                        struct index_record records[REPORT_MAX_KEYS])
{
    uint64_t keys[REPORT_MAX_KEYS];
    size_t count = report_keys(report, keys);

    for (size_t i = 0; i < count; i++)
        records[i] = (struct index_record){ keys[i], number, report->uid };
    return count;
}

/* It writes over a part of a record, which a full disk or a crash may have left. */
int report_index_add(const char *folder, const struct job_report *report, uint32_t number)
{
    struct index_record records[REPORT_MAX_KEYS];
    const struct buffer bytes = { (char *)records,
                                  index_records_of(report, number, records) * sizeof *records };
    int fd = open(INDEX_PATH(folder, number), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

    if (fd < 0)
        return -errno;

    off_t end = lseek(fd, 0, SEEK_END);
    int rc = end < 0 || lseek(fd, end - end % (off_t)sizeof *records, SEEK_SET) < 0
                 ? -errno
                 : buffer_write(&bytes, fd);
    close(fd);
    return rc;
}

int report_index_sync(const char *folder, uint32_t number)
{
    int fd = open(INDEX_PATH(folder, number), O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return errno == ENOENT ? 0 : -errno;

    int rc = fdatasync(fd) ? -errno : 0;
    close(fd);
    return rc;
}

int report_index_remove(const char *folder, uint32_t number)
{
    return unlink(INDEX_PATH(folder, number)) ? -errno : 0;
}

int report_index_read(const char *folder, uint32_t number, struct buffer *records)
{
    return linux_os.read_file(&linux_os, INDEX_PATH(folder, number), MAX_BYTES, records);
}
