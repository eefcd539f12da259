/* The traffic of disks, as in Documentation/admin-guide/iostats.rst. By default only whole devices
 * of hardware count: a partition, a RAID, a logical volume or a loop device has the same requests
 * once more. The kernel's counts are read, and no file system is touched. */
#include "collectors/host/shapes.h"

#include "common/text.h"

#include <string.h>

enum { SECTOR_BYTES = 512 }; /* whatever the device's own are */
enum { READS, READ_BYTES, READ_TIME, WRITES, WRITE_BYTES, WRITE_TIME, BUSY_TIME };

#define METRIC(name, help) HOST_METRIC("device", "disk", name, help, true)

static const struct collector_metric metrics[] = {
    [READS] = METRIC("reads_total", "Reads that the disk completed."),
    [READ_BYTES] = METRIC("read_bytes_total", "Data that was read from the disk."),
    [READ_TIME] = METRIC("read_seconds_total", "The durations of all reads, added up."),
    [WRITES] = METRIC("writes_total", "Writes that the disk completed."),
    [WRITE_BYTES] = METRIC("write_bytes_total", "Data that was written to the disk."),
    [WRITE_TIME] = METRIC("write_seconds_total", "The durations of all writes, added up."),
    [BUSY_TIME] = METRIC("busy_seconds_total", "Time in which the disk had a request."),
};

static const struct host_column columns[] = {
    { 0, READS, 1 },        { 2, READ_BYTES, SECTOR_BYTES },  { 3, READ_TIME, 1e-3 },
    { 4, WRITES, 1 },       { 6, WRITE_BYTES, SECTOR_BYTES }, { 7, WRITE_TIME, 1e-3 },
    { 9, BUSY_TIME, 1e-3 },
};

/* /sys/block has no partitions. It has each path to an NVMe namespace, marked as hidden, beside the
 * namespace itself. */
static int discover_disks(struct collection *self)
{
    int rc = host_choose_devices(self, "/sys/block", "/sys/devices/virtual/block");
    struct names *disks = self->state;
    size_t kept = 0;

    if (rc)
        return rc;
    VECTOR_FOR_EACH(name, disks) {
        double hidden;

        collection_number(self, &hidden, "/sys/block/%s/hidden", *name);
        /* sysfs writes the slash of cciss/c0d0 as "!". */
        for (char *mark; (mark = strchr((char *)*name, '!'));)
            *mark = '/';
        if (collection_wants(self, *name, hidden != 1))
            disks->items[kept++] = *name;
    }
    disks->count = kept;
    return 0;
}

static int read_disks(struct collection *self)
{
    const struct names *chosen = self->state;
    char *text;
    int rc = chosen->count ? collection_read(self, &text, "/proc/diskstats") : -ENOENT;

    for (char *line; !rc && (line = host_next_line(&text));) {
        text_next_word(&line); /* the major and the minor number */
        text_next_word(&line);

        const char *name = text_next_word(&line);
        if (!name)
            return -EINVAL;
        if (names_find(chosen, name) >= 0)
            rc = host_emit_columns(self, line, columns, COUNT_OF(columns), LABELS(name));
    }
    return rc;
}

const struct collector disk_collector = { "disk", metrics, COUNT_OF(metrics), discover_disks,
                                          read_disks };
