/* Which spool each entry of a config gets, after a reload and after a restart. */
#include "test.h"

#include "config/config.h"
#include "exporters/spool/roster.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SINK(url, database) "{url: \"" url "\", database: " database "},"
#define A SINK("http://a", "x")
#define B SINK("http://b", "y")
#define COCKPIT "{url: \"http://c\", api: clustercockpit, cluster: x},"

static const struct {
    const char *before, *after, *spools;
} changes[] = {
    { A, SINK("http://a", "mended"), "1" },
    { A, SINK("https://mended", "x"), "1" },
    { A, B, "2" },
    { A B, B A, "21" },
    { A B, B, "2" },
    { A, B A, "21" },
    { A B, SINK("http://new", "y") SINK("http://new", "x"), "21" },
    { A B, SINK("http://b", "new") SINK("http://a", "new"), "21" },
    { A, COCKPIT, "2" },
    { A, "{url: \"http://c\", spool_dir: /own}," SINK("http://b", "x"), "21" },
};

/* Labels the spools as the sinks would, and returns their names. */
static const char *assign(struct roster *roster, const char *entries, const char *spools)
{
    static char names[8];
    struct buffer text = { 0 };
    struct config config;
    struct error err;

    config_init(&config);
    buffer_printf(&text, "influxdb: [%s]", entries);
    ck_assert_msg(!config_parse(&config, "test", text.data, text.length, &err), "%s", err.message);
    ck_assert_int_eq(roster_assign(roster, config.sinks.items, config.sinks.count, spools, &err),
                     0);
    memset(names, 0, sizeof names);
    for (size_t i = 0; i < config.sinks.count; i++) {
        const struct spool_label label = { sink_traits_of(&config.sinks.items[i]) };
        const char *path = roster_spool_path(spools, roster_place_of(roster, i), &text);

        mkdir(path, 0700);
        ck_assert_int_eq(spool_label_write(path, &label), 0);
        names[i] = path[text.length - 1];
    }
    buffer_free(&text);
    config_free(&config);
    return names;
}

static void remove_spools(const char *spools)
{
    char path[64];

    for (int number = 1; number <= 2; number++) {
        snprintf(path, sizeof path, "%s/%d/" SPOOL_LABEL_FILE, spools, number);
        unlink(path);
        *strrchr(path, '/') = '\0';
        rmdir(path);
    }
    rmdir(spools);
}

START_TEST(an_entry_keeps_its_spool)
{
    char spools[] = "/tmp/hpmon-spools.XXXXXX";
    struct roster running, restarted;

    ck_assert_ptr_nonnull(mkdtemp(spools));
    roster_load(&running, spools);
    assign(&running, changes[_i].before, spools);
    roster_load(&restarted, spools);

    const char *names = assign(&running, changes[_i].after, spools);
    ck_assert_str_eq(names, changes[_i].spools);
    names = assign(&restarted, changes[_i].after, spools);
    ck_assert_str_eq(names, changes[_i].spools);
    remove_spools(spools);
}
END_TEST

START_TEST(a_new_sink_gets_no_foreign_spool_even_if_no_place_is_free)
{
    const struct sink_settings sink = { "http://b/y", "http://b", .database = "y" };
    struct roster roster;
    struct error err;

    for (size_t i = 0; i < ROSTER_PLACES; i++)
        roster.places[i] = (struct roster_place){ true, true, NO_ENTRY };
    ck_assert_int_eq(roster_assign(&roster, &sink, 1, "/spools", &err), -ENOSPC);
    ck_assert_ptr_nonnull(strstr(err.message, "/spools"));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_new_sink_gets_no_foreign_spool_even_if_no_place_is_free);
    ADD_ROWS(tests, an_entry_keeps_its_spool, changes);
}
