/* The backlog and its spool, on a real folder. */
#include "test.h"

#include "common/host.h"
#include "exporters/push/backlog.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zlib.h>

static char folder[64];
static struct sink_settings settings;
static struct backlog backlog;
static struct buffer bytes;

static void set_up(void)
{
    snprintf(folder, sizeof folder, "/tmp/hpmon-spool.XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    settings = (struct sink_settings){ .spool_dir = folder,
                                       .spool_bytes = 1 << 20,
                                       .queue_bytes = 1 << 20 };
    backlog_init(&backlog, &settings);
}

static int remove_path(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void tear_down(void)
{
    backlog_free(&backlog);
    buffer_free(&bytes);
    nftw(folder, remove_path, 4, FTW_DEPTH);
}

static void restart(void)
{
    backlog_free(&backlog);
    backlog_init(&backlog, &settings);
    backlog_load(&backlog);
}

static void add(const char *line, int64_t age_ns)
{
    buffer_truncate(&bytes, 0);
    buffer_add(&bytes, line);
    backlog_add(&backlog, &bytes, 1, host_linux.wall_ns(&host_linux) - age_ns);
}

static void expect(bool fresh, const char *lines)
{
    backlog_take(&backlog, fresh, 100, 1 << 20, &bytes);
    ck_assert_str_eq(buffer_text(&bytes), lines);
    backlog_settle(&backlog, true);
}

static const char *path_of(const char *place, int number)
{
    static char path[4096];

    snprintf(path, sizeof path, "%s/%018d.spool", place, number);
    return path;
}

static void load(const char *place, int number)
{
    ck_assert_int_eq(host_linux.read_file(&host_linux, path_of(place, number), 4096, &bytes), 0);
}

static void save(int number)
{
    FILE *file = fopen(path_of(folder, number), "w");

    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(bytes.data, 1, bytes.length, file), bytes.length);
    ck_assert_int_eq(fclose(file), 0);
}

static bool exists(int number)
{
    return !access(path_of(folder, number), F_OK);
}

/* Never regenerate these files: nodes have such files on their disks when they are upgraded. */
START_TEST(opens_format_1)
{
    for (int number = 1; number <= 2; number++) {
        load(SPOOL_FIXTURE, number);
        save(number);
    }
    add("new\n", 0);
    ck_assert_uint_eq(backlog.disk_points, 4);
    expect(true, "new\n");
    expect(false, "a v=1 1\nb v=2 1\na v=3 2\n");
    ck_assert(!exists(1) && !exists(2) && !exists(3) && !backlog.disk_bytes);
}
END_TEST

START_TEST(notices_every_cut_and_every_flipped_bit)
{
    struct spool_record record;

    load(SPOOL_FIXTURE, 1);
    for (size_t i = 0; i < bytes.length * 8; i++) {
        unsigned char *byte = (unsigned char *)bytes.data + i / 8;

        ck_assert_int_eq(spool_decode(bytes.data, i / 8, &record), -EBADMSG);
        *byte ^= (unsigned char)(1U << i % 8);
        ck_assert_int_eq(spool_decode(bytes.data, bytes.length, &record), -EBADMSG);
        *byte ^= (unsigned char)(1U << i % 8);
    }
    ck_assert_int_eq(spool_decode(bytes.data, bytes.length, &record), 0);
}
END_TEST

static const int torn_lengths[] = { 0, 17, SPOOL_HEADER_BYTES, SPOOL_HEADER_BYTES + 1 };

START_TEST(a_torn_file_costs_only_itself)
{
    add("a\n", 0);
    add("b\n", 0);
    add("c\n", 0);
    ck_assert_int_eq(truncate(path_of(folder, 2), torn_lengths[_i]), 0);
    restart();
    expect(false, "a\nc\n");
    ck_assert_uint_eq(backlog.lost[LOST_TO_DAMAGE].rotations, 1);
    ck_assert_uint_eq(backlog.lost[LOST_TO_DAMAGE].points, torn_lengths[_i] >= SPOOL_HEADER_BYTES);
    ck_assert(!exists(2));
}
END_TEST

START_TEST(leaves_a_later_format_alone)
{
    load(SPOOL_FIXTURE, 1);
    bytes.data[8] = 2;

    uint32_t crc = htole32((uint32_t)crc32(0, (const Bytef *)bytes.data, 36));
    memcpy(bytes.data + 36, &crc, sizeof crc);
    save(1);
    add("a\n", 0);
    ck_assert(exists(1) && exists(2));
    ck_assert_uint_eq(backlog.disk_points, 1);
}
END_TEST

START_TEST(a_full_spool_drops_the_oldest)
{
    settings.spool_bytes = 8192; /* two blocks */
    add("a\n", 0);
    add("b\n", 0);
    add("c\n", 0);
    ck_assert_uint_eq(backlog.lost[LOST_TO_SPOOL_SIZE].points, 1);
    ck_assert(!exists(1));
    expect(true, "b\nc\n");
}
END_TEST

START_TEST(age_counts_across_a_restart)
{
    settings.max_age_ns = 3600 * NS_PER_S;
    add("a\n", 3601 * NS_PER_S);
    add("b\n", 3000 * NS_PER_S);
    add("c\n", -9000 * NS_PER_S); /* the clock has since stepped back */
    restart();
    ck_assert_uint_eq(backlog.lost[LOST_TO_AGE].points, 1);
    expect(false, "b\nc\n");
}
END_TEST

START_TEST(points_in_memory_expire_too)
{
    settings.spool_dir = NULL;
    restart();
    add("a\n", 0);
    usleep(2000);
    settings.max_age_ns = NS_PER_MS;
    expect(true, "");
    ck_assert_uint_eq(backlog.lost[LOST_TO_AGE].points, 1);
}
END_TEST

START_TEST(memory_stands_in_for_a_full_disk)
{
    enum { ROOM = 100000 };
    static char long_line[ROOM + 2];
    struct rlimit before;

    memset(long_line, 'x', ROOM);
    long_line[ROOM] = '\n';
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ ROOM, before.rlim_max });
    add(long_line, 0);
    setrlimit(RLIMIT_FSIZE, &before);
    ck_assert_int_eq(backlog.disk_error.code, EFBIG);
    ck_assert(!exists(1) && backlog.memory_points == 1);
    add("a\n", 0);
    ck_assert(!backlog.disk_error.code && backlog.disk_points == 1);
    ck_assert_uint_eq(backlog_take(&backlog, true, 9, 1 << 20, &bytes), 2);
    ck_assert_uint_eq(bytes.length, ROOM + 3);
}
END_TEST

START_TEST(a_spool_passes_on_when_its_user_stops)
{
    struct backlog first;

    backlog_init(&first, &settings);
    buffer_add(&bytes, "a\n");
    backlog_add(&first, &bytes, 1, 0);
    add("b\n", 0);
    ASSERT_CONTAINS(backlog.disk_error.message, "in use");
    backlog_free(&first);
    add("c\n", 0);
    expect(true, "b\nc\n");
    expect(false, "a\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, opens_format_1);
    tcase_add_test(tests, notices_every_cut_and_every_flipped_bit);
    ADD_ROWS(tests, a_torn_file_costs_only_itself, torn_lengths);
    tcase_add_test(tests, leaves_a_later_format_alone);
    tcase_add_test(tests, a_full_spool_drops_the_oldest);
    tcase_add_test(tests, age_counts_across_a_restart);
    tcase_add_test(tests, points_in_memory_expire_too);
    tcase_add_test(tests, memory_stands_in_for_a_full_disk);
    tcase_add_test(tests, a_spool_passes_on_when_its_user_stops);
}
