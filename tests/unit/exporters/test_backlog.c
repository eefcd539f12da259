/* The backlog and its spool, on a real folder. */
#include "test.h"

#include "common/os/system_ops.h"
#include "exporters/push/backlog.h"
#include "exporters/spool/label.h"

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

static int64_t clock_ns;

static int64_t read_clock(const struct system_ops *unused)
{
    (void)unused;
    return clock_ns;
}

static const struct system_ops os = { .monotonic_ns = read_clock };
static const char *const samples[] = { FIXTURES "/spool-1", FIXTURES "/spool-2" };

static void set_up(void)
{
    snprintf(folder, sizeof folder, "/tmp/hpmon-spool.XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    settings = (struct sink_settings){ .spool_dir = folder,
                                       .spool_bytes = 1 << 20,
                                       .queue_bytes = 1 << 20 };
    backlog_init(&backlog, &os, &settings);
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
    backlog_init(&backlog, &os, &settings);
    backlog_save(&backlog);
}

static void add(const char *line)
{
    buffer_truncate(&bytes, 0);
    buffer_add(&bytes, line);
    backlog_add(&backlog, &bytes, 1);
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
    ck_assert_int_eq(linux_os.read_file(&linux_os, path_of(place, number), 4096, &bytes), 0);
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
START_TEST(opens_every_released_format)
{
    for (int number = 1; number <= 2; number++) {
        load(samples[_i], number);
        save(number);
    }
    add("new\n");
    ck_assert_uint_eq(backlog.disk_points, 4);
    expect(true, "new\n");
    expect(false, "a v=1 1\nb v=2 1\na v=3 2\n");
    ck_assert(!exists(1) && !exists(2) && !exists(3) && !backlog.disk_bytes);
}
END_TEST

START_TEST(notices_every_cut_and_every_flipped_bit)
{
    struct spool_record record;
    struct buffer plain = { 0 };

    load(samples[_i], 1);
    for (size_t i = 0; i < bytes.length * 8; i++) {
        unsigned char *byte = (unsigned char *)bytes.data + i / 8;

        ck_assert_int_eq(spool_decode(bytes.data, i / 8, &record, &plain), -EBADMSG);
        *byte ^= (unsigned char)(1U << i % 8);
        ck_assert_int_eq(spool_decode(bytes.data, bytes.length, &record, &plain), -EBADMSG);
        *byte ^= (unsigned char)(1U << i % 8);
    }
    ck_assert_int_eq(spool_decode(bytes.data, bytes.length, &record, &plain), 0);
    buffer_free(&plain);
}
END_TEST

static const int torn_lengths[] = { 0, 17, SPOOL_HEADER_BYTES, SPOOL_HEADER_BYTES + 1 };

START_TEST(a_torn_file_costs_only_itself)
{
    add("a\n");
    add("b\n");
    add("c\n");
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
    load(samples[1], 1);
    bytes.data[8] = SPOOL_FORMAT + 1;

    uint32_t crc = htole32((uint32_t)crc32(0, (const Bytef *)bytes.data, 36));
    memcpy(bytes.data + 36, &crc, sizeof crc);
    save(1);
    add("a\n");
    ck_assert(exists(1) && exists(2));
    ck_assert_uint_eq(backlog.disk_points, 1);
}
END_TEST

START_TEST(a_full_spool_drops_the_oldest)
{
    settings.spool_bytes = 8192; /* two blocks */
    add("a\n");
    add("b\n");
    add("c\n");
    ck_assert_uint_eq(backlog.lost[LOST_TO_SPOOL_SIZE].points, 1);
    ck_assert(!exists(1));
    expect(true, "b\nc\n");
}
END_TEST

START_TEST(a_label_is_read_as_it_was_released)
{
    const struct sink_settings owner = { "http://db/hpmon", "http://db", .database = "hpmon" };
    const struct sink_traits traits = sink_traits_of(&owner);
    struct spool_label label;

    ck_assert(spool_label_read(samples[1], &label));
    ck_assert_uint_eq(label.points_dropped, 7);
    ck_assert_mem_eq(&label.traits, &traits, sizeof traits);
}
END_TEST

START_TEST(age_goes_on_after_a_reboot)
{
    settings.max_age_ns = 3600 * NS_PER_S;
    clock_ns = 90000 * NS_PER_S;
    add("a\n");
    clock_ns += 2700 * NS_PER_S;
    add("b\n");
    clock_ns = 0;
    restart();
    ck_assert_double_eq(backlog_fullness(&backlog), 0.75);
    clock_ns = 901 * NS_PER_S;
    expect(false, "b\n");
    ck_assert_uint_eq(backlog.lost[LOST_TO_AGE].points, 1);
}
END_TEST

START_TEST(a_rotation_is_on_disk_from_its_arrival_to_its_answer)
{
    add("a\n");
    ck_assert(exists(1));
    ck_assert_uint_eq(backlog_take(&backlog, true, 1, 1 << 20, &bytes), 1);
    restart(); /* which saves nothing, like a kill */
    expect(false, "a\n");
    ck_assert(!exists(1));
}
END_TEST

START_TEST(only_a_rotation_that_has_to_queue_is_compressed)
{
    static char line[10000];

    memset(line, 'a', sizeof line - 2);
    line[sizeof line - 2] = '\n';
    add(line);
    ck_assert_uint_eq(backlog.disk_bytes, 12288); /* three blocks */
    add(line);
    ck_assert_uint_eq(backlog.disk_bytes, 16384);
    restart();
    ck_assert_uint_eq(backlog_take(&backlog, false, 1, 1 << 20, &bytes), 1);
    ck_assert_str_eq(bytes.data, line);
}
END_TEST

START_TEST(the_rotation_on_its_way_does_not_stay_in_a_former_spool)
{
    static const struct sink_settings without_spool = { .queue_bytes = 1 << 20 };

    add("a\n");
    add("b\n");
    ck_assert_uint_eq(backlog_change(&backlog, &without_spool), 1);
    ck_assert(exists(1) && !exists(2));
    expect(true, "b\n");
}
END_TEST

START_TEST(what_was_sent_of_a_file_is_not_sent_after_a_stop)
{
    buffer_add(&bytes, "a\nb\nc\n");
    backlog_add(&backlog, &bytes, 3);
    add("d\n");
    ck_assert_uint_eq(backlog_take(&backlog, true, 1, 1 << 20, &bytes), 1);
    backlog_settle(&backlog, true);
    backlog_save_exactly(&backlog);
    restart();
    expect(false, "b\nc\nd\n");
}
END_TEST

START_TEST(points_in_memory_expire_too)
{
    settings.spool_dir = NULL;
    restart();
    add("a\n");
    clock_ns += 2 * NS_PER_MS;
    settings.max_age_ns = NS_PER_MS;
    expect(true, "");
    ck_assert_uint_eq(backlog.lost[LOST_TO_AGE].points, 1);
}
END_TEST

START_TEST(memory_stands_in_for_a_full_disk)
{
    enum { ROOM = 100000 };
    static char long_line[2 * ROOM + 2];
    unsigned short seed[3] = { 0 };
    struct rlimit before;

    for (size_t i = 0; i < sizeof long_line - 2; i++)
        long_line[i] = (char)('!' + nrand48(seed) % 90); /* which hardly compresses */
    long_line[sizeof long_line - 2] = '\n';
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ ROOM, before.rlim_max });
    add(long_line);
    setrlimit(RLIMIT_FSIZE, &before);
    ck_assert_int_eq(backlog.disk_error.code, EFBIG);
    ck_assert(!exists(1) && backlog.memory_points == 1);
    add("a\n");
    ck_assert(!backlog.disk_error.code && backlog.disk_points == 2);
    restart();
    ck_assert_uint_eq(backlog_take(&backlog, false, 9, 1 << 20, &bytes), 2);
    ck_assert_uint_eq(bytes.length, 2 * ROOM + 3);
    ck_assert_str_eq(bytes.data + bytes.length - 3, "\na\n");
}
END_TEST

START_TEST(a_spool_passes_on_when_its_user_stops)
{
    struct backlog first;

    backlog_init(&first, &os, &settings);
    buffer_add(&bytes, "a\n");
    backlog_add(&first, &bytes, 1);
    add("b\n");
    ASSERT_CONTAINS(backlog.disk_error.message, "in use");
    backlog_free(&first);
    add("c\n");
    expect(true, "b\nc\n");
    expect(false, "a\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_ROWS(tests, opens_every_released_format, samples);
    ADD_ROWS(tests, notices_every_cut_and_every_flipped_bit, samples);
    ADD_ROWS(tests, a_torn_file_costs_only_itself, torn_lengths);
    tcase_add_test(tests, leaves_a_later_format_alone);
    tcase_add_test(tests, a_full_spool_drops_the_oldest);
    tcase_add_test(tests, a_label_is_read_as_it_was_released);
    tcase_add_test(tests, age_goes_on_after_a_reboot);
    tcase_add_test(tests, a_rotation_is_on_disk_from_its_arrival_to_its_answer);
    tcase_add_test(tests, only_a_rotation_that_has_to_queue_is_compressed);
    tcase_add_test(tests, the_rotation_on_its_way_does_not_stay_in_a_former_spool);
    tcase_add_test(tests, what_was_sent_of_a_file_is_not_sent_after_a_stop);
    tcase_add_test(tests, points_in_memory_expire_too);
    tcase_add_test(tests, memory_stands_in_for_a_full_disk);
    tcase_add_test(tests, a_spool_passes_on_when_its_user_stops);
}
