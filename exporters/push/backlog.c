#include "exporters/push/backlog.h"

#include "common/host.h"
#include "exporters/push/format.h"
#include "exporters/push/settings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { DISK_BLOCK_BYTES = 4096 };

struct rotation {
    struct rotation *older, *newer;
    uint64_t file;             /* its number in the spool, or 0 if the lines are here */
    int64_t born_ns;           /* monotonic, so that a step of the wall clock expires nothing */
    size_t start, end, points; /* what is left to send */
    size_t taken_bytes, taken_points; /* what of that is in the batch */
    char lines[];
};

static int64_t now_ns(void)
{
    return host_linux.monotonic_ns(&host_linux);
}

static uint32_t dialect_of(const struct backlog *backlog)
{
    return push_format_of(backlog->settings)->dialect;
}

static size_t footprint(size_t line_bytes)
{
    return howmany(SPOOL_HEADER_BYTES + line_bytes, DISK_BLOCK_BYTES) * DISK_BLOCK_BYTES;
}

void backlog_init(struct backlog *backlog, const struct sink_settings *settings)
{
    *backlog = (struct backlog){ .settings = settings,
                                 .spool = { .folder = settings->spool_dir, .lock_fd = -1 } };
}

/* Adds a rotation after `older`, or as the oldest. NULL when memory runs out. */
static struct rotation *insert(struct backlog *backlog, struct rotation *older, uint64_t file,
                               const struct spool_record *record)
{
    struct rotation *rotation = malloc(sizeof *rotation + (file ? 0 : record->length));
    struct rotation **link = older ? &older->newer : &backlog->oldest;

    if (!rotation)
        return NULL;
    *rotation = (struct rotation){ .older = older,
                                   .newer = *link,
                                   .file = file,
                                   .born_ns = now_ns(),
                                   .end = record->length,
                                   .points = record->points };
    *(*link ? &(*link)->older : &backlog->newest) = rotation;
    *link = rotation;
    if (file) {
        backlog->disk_footprint += footprint(record->length);
        backlog->disk_bytes += record->length;
        backlog->disk_points += record->points;
    } else {
        memcpy(rotation->lines, record->lines, record->length);
        backlog->memory_bytes += record->length;
        backlog->memory_points += record->points;
    }
    return rotation;
}

static void advance(struct backlog *backlog, struct rotation *rotation, size_t bytes, size_t points)
{
    *(rotation->file ? &backlog->disk_bytes : &backlog->memory_bytes) -= bytes;
    *(rotation->file ? &backlog->disk_points : &backlog->memory_points) -= points;
    rotation->start += bytes;
    rotation->points -= points;
}

/* Leaves its file. */
static void forget(struct backlog *backlog, struct rotation *rotation)
{
    advance(backlog, rotation, rotation->end - rotation->start, rotation->points);
    if (rotation->file)
        backlog->disk_footprint -= footprint(rotation->end);
    if (backlog->first_fresh == rotation)
        backlog->first_fresh = rotation->newer;
    if (backlog->oldest == rotation)
        backlog->oldest = rotation->newer;
    else
        rotation->older->newer = rotation->newer;
    if (rotation->newer)
        rotation->newer->older = rotation->older;
    else
        backlog->newest = rotation->older;
    free(rotation);
}

static void discard(struct backlog *backlog, struct rotation *rotation)
{
    if (rotation->file)
        spool_remove(&backlog->spool, rotation->file);
    forget(backlog, rotation);
}

static void count_loss(struct backlog *backlog, enum backlog_loss loss, size_t points)
{
    backlog->lost[loss].rotations++;
    backlog->lost[loss].points += points;
}

static void drop(struct backlog *backlog, struct rotation *rotation, enum backlog_loss loss)
{
    count_loss(backlog, loss, rotation->points);
    discard(backlog, rotation);
}

/* The newest rotation stays whatever its size, or a small bound would let nothing through. */
static void enforce_bounds(struct backlog *backlog)
{
    const struct sink_settings *settings = backlog->settings;
    int64_t now = now_ns();

    for (struct rotation *rotation = backlog->oldest, *next; rotation; rotation = next) {
        bool memory_full = backlog->memory_bytes > settings->queue_bytes;
        bool disk_full = backlog->disk_footprint > settings->spool_bytes;

        next = rotation->newer;
        if (rotation->taken_points)
            continue;
        if (settings->max_age_ns && now - rotation->born_ns > settings->max_age_ns)
            drop(backlog, rotation, LOST_TO_AGE);
        else if (!next || (!memory_full && !disk_full))
            break;
        else if (rotation->file ? disk_full : memory_full)
            drop(backlog, rotation, rotation->file ? LOST_TO_SPOOL_SIZE : LOST_TO_QUEUE_SIZE);
    }
}

static int adopt(void *context, uint64_t file, const struct spool_record *record)
{
    struct backlog *backlog = context;

    if (!record || record->dialect != dialect_of(backlog)) {
        count_loss(backlog, LOST_TO_DAMAGE, record ? record->points : 0);
        spool_remove(&backlog->spool, file);
        return 0;
    }

    struct rotation *rotation = insert(backlog, NULL, file, record);
    int64_t wall_ns = host_linux.wall_ns(&host_linux);
    if (!rotation)
        return -ENOMEM;
    rotation->born_ns -= wall_ns - MAX(0, MIN(record->wall_ns, wall_ns));
    return 0;
}

void backlog_load(struct backlog *backlog)
{
    if (!backlog->spool.folder || backlog->spool.lock_fd >= 0)
        return;
    if (!spool_open(&backlog->spool, adopt, backlog, &backlog->disk_error)) {
        backlog->disk_error.code = 0;
        enforce_bounds(backlog);
        return;
    }
    while (backlog->oldest && backlog->oldest->file) /* the next attempt finds them again */
        forget(backlog, backlog->oldest);
}

static size_t leave_spool(struct backlog *backlog)
{
    size_t points = backlog->disk_points;

    for (struct rotation *rotation = backlog->oldest, *next; rotation; rotation = next) {
        next = rotation->newer;
        if (rotation->file)
            forget(backlog, rotation);
    }
    spool_close(&backlog->spool);
    backlog->disk_error.code = 0;
    return points;
}

size_t backlog_change(struct backlog *backlog, const struct sink_settings *settings)
{
    uint32_t old_dialect = dialect_of(backlog);
    size_t left = sink_settings_share_spool(backlog->settings, settings) ? 0 : leave_spool(backlog);

    backlog->settings = settings;
    backlog->spool.folder = settings->spool_dir;
    while (dialect_of(backlog) != old_dialect && backlog->oldest)
        drop(backlog, backlog->oldest, LOST_TO_API);
    enforce_bounds(backlog);
    return left;
}

void backlog_add(struct backlog *backlog, const struct buffer *lines, size_t points,
                 int64_t wall_ns)
{
    const struct spool_record record = { dialect_of(backlog), (uint32_t)points, wall_ns,
                                         lines->length, lines->data };
    uint64_t file = 0;

    backlog_load(backlog);
    if (backlog->spool.lock_fd >= 0 &&
        !spool_write(&backlog->spool, &record, &file, &backlog->disk_error))
        backlog->disk_error.code = 0;

    struct rotation *rotation = insert(backlog, backlog->newest, file, &record);
    if (!rotation) {
        count_loss(backlog, LOST_TO_QUEUE_SIZE, points);
        if (file)
            spool_remove(&backlog->spool, file);
    } else if (!backlog->first_fresh) {
        backlog->first_fresh = rotation;
    }
    enforce_bounds(backlog);
}

void backlog_demote(struct backlog *backlog)
{
    if (backlog->first_fresh)
        backlog->first_fresh = backlog->newest;
}

bool backlog_has_fresh(const struct backlog *backlog)
{
    if (push_format_of(backlog->settings)->order == OLDEST_FIRST &&
        backlog->first_fresh != backlog->oldest)
        return false;
    return backlog->first_fresh != NULL;
}

static int find_lines(struct backlog *backlog, const struct rotation *rotation, const char **lines)
{
    struct spool_record record = { .lines = rotation->lines, .length = rotation->end };
    int rc = rotation->file ? spool_read(&backlog->spool, rotation->file, &record) : 0;

    *lines = record.lines;
    if (rc || !rotation->file)
        return rc;

    size_t points =
        push_count_records(push_format_of(backlog->settings), record.lines, record.length);
    return record.length == rotation->end && points == record.points ? 0 : -EBADMSG;
}

/* Returns true if all of the rotation has gone into the batch. */
static bool take_lines(const struct push_format *format, struct rotation *rotation,
                       const char *lines, size_t max_points, size_t max_bytes, struct buffer *batch)
{
    const char *line = lines + rotation->start, *end = lines + rotation->end;

    while (rotation->taken_points < max_points && line < end) {
        size_t length = format->record_length(line, (size_t)(end - line));

        if (batch->length && batch->length + length > max_bytes)
            break;
        buffer_append(batch, line, length);
        if (batch->failed)
            break;
        rotation->taken_bytes += length;
        rotation->taken_points++;
        line += length;
    }
    return line == end;
}

size_t backlog_take(struct backlog *backlog, bool fresh, size_t max_points, size_t max_bytes,
                    struct buffer *batch)
{
    size_t taken = 0;
    bool has_room = true;

    enforce_bounds(backlog);
    buffer_truncate(batch, 0);

    const struct push_format *format = push_format_of(backlog->settings);
    struct rotation *rotation =
        fresh && format->order == NEWEST_FIRST ? backlog->first_fresh : backlog->oldest;
    for (struct rotation *next; has_room && rotation; rotation = next) {
        const char *lines;

        if (!fresh && format->order == NEWEST_FIRST && rotation == backlog->first_fresh)
            break;
        next = rotation->newer;

        int rc = find_lines(backlog, rotation, &lines);
        if (rc == -ENOMEM || rc == -EMFILE || rc == -ENFILE) /* no fault of the file */
            break;
        if (rc) {
            drop(backlog, rotation, LOST_TO_DAMAGE);
            continue;
        }
        has_room = take_lines(format, rotation, lines, max_points - taken, max_bytes, batch);
        if (!taken && rotation->taken_points)
            backlog->first_taken = rotation;
        taken += rotation->taken_points;
        has_room &= !format->one_rotation_per_request;
    }
    return taken;
}

void backlog_settle(struct backlog *backlog, bool done)
{
    struct rotation *rotation = backlog->first_taken;

    for (struct rotation *next; rotation && rotation->taken_points; rotation = next) {
        next = rotation->newer;
        if (done)
            advance(backlog, rotation, rotation->taken_bytes, rotation->taken_points);
        rotation->taken_bytes = rotation->taken_points = 0;
        if (rotation->start == rotation->end)
            discard(backlog, rotation);
    }
    backlog->first_taken = NULL;
    enforce_bounds(backlog);
}

void backlog_free(struct backlog *backlog)
{
    while (backlog->oldest)
        forget(backlog, backlog->oldest);
    spool_close(&backlog->spool);
}
