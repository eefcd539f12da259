#include "test.h"

#include "config/config.h"

static struct config config;
static struct error err;

static void set_up(void)
{
    config_init(&config);
}

static void tear_down(void)
{
    config_free(&config);
}

static int parse(const char *text)
{
    return config_parse(&config, "f.yaml", text, strlen(text), &err);
}

#define ASSERT_PARSES(text) ck_assert_msg(parse(text) == 0, "%s", error_text(&err))

static void assert_defaults(void)
{
    ck_assert_int_eq(config.interval_ns, 10000000000);
    ck_assert(config.pack && !config.kernel_mode && !config.raw_events);
    ck_assert(!config.exclude_isolated_cpus && !cpuset_count(&config.exclude_cpus));
    ck_assert(!config.groups.count && !config.labels.count && !config.sinks.count);
    ck_assert_uint_eq(config.group_paths.count, 1);
    ck_assert_str_eq(config.group_paths.items[0], "/etc/hpmon/groups");
    ck_assert(config.listen.enabled);
    ck_assert_str_eq(config.listen.host, "127.0.0.1");
    ck_assert_int_eq(config.listen.port, 19476);
}

static const char *const silent[] = { "", "# nothing\n", "---\n", "{}",
                                      "groups:\ngroup_paths:\nlabels:\nprometheus:\ninfluxdb:\n" };

START_TEST(a_file_that_says_nothing_leaves_the_defaults)
{
    ASSERT_PARSES(silent[_i]);
    assert_defaults();
}
END_TEST

START_TEST(the_example_holds_the_defaults)
{
    ck_assert_int_eq(config_add_file(&config, &linux_os, EXAMPLE_CONFIG, &err), 0);
    assert_defaults();
}
END_TEST

START_TEST(the_examples_commented_keys_are_valid)
{
    struct buffer file = { 0 }, active = { 0 };

    ck_assert_int_eq(linux_os.read_file(&linux_os, EXAMPLE_CONFIG, 1 << 20, &file), 0);
    for (char *rest = file.data, *line; (line = strsep(&rest, "\n"));) {
        bool is_key = line[0] == '#' && (line[1] != ' ' || line[2] == ' ');
        buffer_printf(&active, "%s\n", line + is_key);
    }
    ASSERT_PARSES(buffer_text(&active));
    ck_assert_uint_eq(config.groups.count, 5);
    ck_assert_uint_eq(config.labels.count, 1);
    ck_assert_uint_eq(config.sinks.count, 2);
    buffer_free(&file);
    buffer_free(&active);
}
END_TEST

START_TEST(reads_every_key)
{
    ASSERT_PARSES("interval: 1.5s\ngroups:\n  - MEM\n  - CPI\ngroup_paths: [/a, /b]\npack: No\n"
                  "kernel_mode: TRUE\ncpu_metrics: All\nraw_events: on\nhousekeeping_cpus: 0\n"
                  "exclude_cpus: [2-3, 8]\nexclude_isolated_cpus: yes\nlabels: {rack: 007}\n"
                  "prometheus: {listen: \"[::]:80\"}\n"
                  "influxdb:\n- url: https://[::1]/influx/\n  api: V1\n  database: my db\n"
                  "  retention_policy: week\n  timeout: 2s\n  spread: 0s\n  queue_size: 2 MiB\n"
                  "  batch_size: 10\n- url: http://db:8086\n");
    ck_assert_int_eq(config.interval_ns, 1500000000);
    ck_assert_uint_eq(config.groups.count, 2);
    ck_assert_str_eq(config.groups.items[1].name, "CPI");
    ck_assert_str_eq(config.groups.items[1].origin, "f.yaml:4");
    ck_assert_uint_eq(config.group_paths.count, 2);
    ck_assert_str_eq(config.group_paths.items[0], "/a");
    ck_assert(!config.pack && config.kernel_mode && config.raw_events);
    ck_assert(config.exclude_isolated_cpus);
    ck_assert_str_eq(config.cpu_metrics.items[0].name, "all");
    ck_assert_uint_eq(config.housekeeping_cpus.words[0], 0x1);
    ck_assert_uint_eq(config.exclude_cpus.words[0], 0x10c);
    ck_assert_str_eq(config.labels.items[0].key, "rack");
    ck_assert_str_eq(config.labels.items[0].value, "007");
    ck_assert_str_eq(config.listen.host, "::");

    const struct sink_settings *full = &config.sinks.items[0], *plain = full + 1;
    ck_assert_uint_eq(config.sinks.count, 2);
    ck_assert_str_eq(full->url, "https://[::1]/influx");
    ck_assert_str_eq(full->name, "https://[::1]/influx/my db/week");
    ck_assert(full->timeout_ns == 2000000000 && full->spread_ns == 0);
    ck_assert(full->queue_bytes == 2097152 && full->batch_points == 10);
    ck_assert_str_eq(plain->database, "hpmon");
    ck_assert_ptr_null(plain->retention_policy);
    ck_assert(plain->timeout_ns == 10000000000 && plain->spread_ns == 1000000000);
    ck_assert(plain->queue_bytes == 16777216 && plain->batch_points == 5000);
}
END_TEST

START_TEST(a_later_list_of_sinks_replaces_only_its_own_kind)
{
    ASSERT_PARSES("influxdb: [{url: \"http://a\"}]\nremote_write: [{url: \"http://b\"}]\n");
    ASSERT_PARSES("remote_write: [{url: \"http://c/\"}, {url: \"http://d/push\", tenant: t}]\n");
    ck_assert_uint_eq(config.sinks.count, 3);
    ck_assert_str_eq(config.sinks.items[0].name, "http://a/hpmon");
    ck_assert_str_eq(config.sinks.items[1].name, "http://c/api/v1/write");
    ck_assert_str_eq(config.sinks.items[2].name, "http://d/push/t");
    ASSERT_PARSES("influxdb: []\n");
    ck_assert_uint_eq(config.sinks.count, 2);
    ck_assert_str_eq(config.sinks.items[1].url, "http://d/push");
}
END_TEST

static const char *const saved_differently[] = {
    "interval: 2s\r\ngroups:\r\n  - MEM\r\n",
    "\xef\xbb\xbfinterval: 2s\ngroups:\n  - MEM",
    "\n\ninterval:\t2S \t\n\ngroups: [\tMEM, ]\n",
    "---\n\"interval\": '2s' # two\ngroups:\n- MEM\n...\n---\n",
};

START_TEST(how_a_file_is_saved_makes_no_difference)
{
    ASSERT_PARSES(saved_differently[_i]);
    ck_assert_int_eq(config.interval_ns, 2000000000);
    ck_assert_uint_eq(config.groups.count, 1);
    ck_assert_str_eq(config.groups.items[0].name, "MEM");
}
END_TEST

static const struct {
    const char *text, *message, *remedy;
} mistakes[] = {
    { "pack: no\nintervall: 5s", "f.yaml:2: unknown key \"intervall\"", "did you mean interval?" },
    { "Interval: 5s", "f.yaml:1: unknown key", "did you mean interval?" },
    { "prometheus:\n  port: 1", "f.yaml:2: unknown key", "the keys here are listen" },
    { "prometheus:\n  local_users: alice", "f.yaml:2: ", "[alice, 1234] or all" },
    { "prometheus:\nlisten: a:1", "f.yaml:2: unknown key", "under prometheus" },
    { "prometheus:\n  pack: no", "f.yaml:2: unknown key", "top level" },
    { "pack: no\n\npack: no", "f.yaml:3: duplicate key \"pack\"", "f.yaml:1" },
    { "interval: 10", "f.yaml:1: interval: \"10\" is not a duration", "10s" },
    { "interval: 99ms", "f.yaml:1: interval: 99ms is out of range", "from 100ms to 1h" },
    { "interval: 61m", "out of range", "from 100ms to 1h" },
    { "interval:", "f.yaml:1: interval: expected a single value, but found nothing", "10s" },
    { "interval:5s", "f.yaml:1: expected keys with values", "a space after the colon" },
    { "pack: maybe", "f.yaml:1: pack: ", "true or false" },
    { "groups: MEM, CPI", "f.yaml:1: groups: expected a list", "[FLOPS_DP, MEM]" },
    { "groups:\n- MEM\n- mem", "f.yaml:3: groups: duplicate entry \"mem\"", "once" },
    { "groups: [[MEM]]", "expected a single value, but found a list", "[FLOPS_DP, MEM]" },
    { "groups: []", "f.yaml:1: groups: the list is empty", "default" },
    { "exclude_cpus: 3-1", "f.yaml:1: exclude_cpus: ", "0-3,8" },
    { "labels:\n  cpu: a", "f.yaml:2: cpu: hpmon uses", "site_cpu" },
    { "labels: {instance: a}", "Prometheus uses", "site_instance" },
    { "labels: {time: a}", "InfluxDB uses", "site_time" },
    { "labels: {Rack-Row: a}", "lower-case", "did you mean rack_row?" },
    { "labels: {__name: a}", "lower-case", "did you mean name?" },
    { "labels: {Job: a}", "lower-case", "such as cluster" },
    { "labels: {rack: \"\"}", "not empty", "NAME: VALUE" },
    { "labels: {rack: \"a\\0b\"}", "f.yaml:1: a text holds a NUL", "remove" },
    { "prometheus:\n  listen: [::1]:80", "f.yaml:2: not valid YAML", "in quotes" },
    { "prometheus:\n\tlisten: a:1", "f.yaml:2: not valid YAML", "tab" },
    { "interval:\u00a05s\npack: no", "not valid YAML", "line 1 has a no-break space" },
    { "prometheus:\n\u00a0 listen: off", "unknown key", "line 2 has a no-break space" },
    { "```yaml\npack: no\n```", "f.yaml:1: not valid YAML", "Markdown" },
    { "groups: [MEM\npack: no\n", "from line 1", "brackets" },
    { "pack: no\n# caf\xe9\n\n", "f.yaml:2: ", "UTF-8" },
    { "groups: &a [MEM]\ncpu_metrics: *a", "f.yaml:2: aliases", "write the value out" },
    { "<<: {pack: no}", "f.yaml:1: merge keys", "write the keys out" },
    { "pack: !!bool no", "f.yaml:1: tags", "remove" },
    { "[a]: b", "f.yaml:1: a key must be a name", "" },
    { "pack: no\n---\ninterval: 1s", "f.yaml:3: a second YAML document", "---" },
    { "influxdb:\n  url: http://a", "f.yaml:1: influxdb: expected a list", "dash" },
    { "influxdb:\n- database: a", "f.yaml:2: influxdb: this entry has no url", "add url" },
    { "influxdb:\n- url: http://a\n- url: http://a/", "f.yaml:3: influxdb: duplicate", "once" },
    { "influxdb:\n- url: a:8086", "f.yaml:2: url: the URL must start with", "http://" },
    { "influxdb:\n- url: http://me:secret@a", "credentials", "http://" },
    { "influxdb:\n- url: http://a/write?p=secret", "a query", "http://" },
    { "influxdb:\n- url: http://a/write", "/write", "" },
    { "influxdb:\n- {url: http://a, tenant: t}", "api v1 does not have", "under remote_write" },
    { "influxdb:\n- {url: http://a, api: remote_write}", "is not supported", "v1" },
    { "remote_write:\n- {url: http://a, api: v1}", "api: remote_write does not have", "influxdb" },
    { "remote_write:\n- {url: http://a, gzip: on}", "gzip: remote_write does not", "influxdb" },
    { "remote_write:\n- {url: http://a, tenant: \"a b\"}", "letters, digits", "hpc" },
    { "remote_write:\n- url: http://a\n- url: http://a/api/v1/write/", "duplicate", "once" },
    { "influxdb:\n- url: http://a:99999", "port", "http://" },
    { "influxdb:\n- api: v9", "f.yaml:2: api: \"v9\" is not supported", "v1" },
    { "influxdb:\n- {url: http://a, bucket: b}", "bucket: api v1 does not have", "api v2" },
    { "influxdb:\n- {url: http://a, api: clustercockpit}", "needs cluster", "" },
    { "influxdb:\n- {url: http://a, username: me}", "password_file need each other", "" },
    { "influxdb:\n- {url: http://a, ca_file: /ca}", "needs a url with https", "" },
    { "influxdb:\n- {url: http://a, spool_dir: /s}\n- {url: http://b, spool_dir: /s}",
      "f.yaml:3: influxdb: an earlier entry has the same spool_dir", "its own" },
    { "influxdb:\n- metrics: {a b: {from: c}}", "letters, digits", "mem_bw" },
    { "influxdb:\n- metrics: {a: {from: c, scale: 0}}", "not a positive number", "1e-9" },
    { "influxdb:\n- metrics: {a: {from: c, scal: 2}}", "may have scale", "1e-9" },
    { "influxdb:\n- queue_size: 100", "f.yaml:2: queue_size: ", "16MiB" },
    { "influxdb:\n- queue_size: 2GiB", "out of range", "from 64KiB to 1GiB" },
    { "influxdb:\n- batch_size: 0", "out of range", "from 1 to 5000" },
    { "influxdb:\n- batch_size: 1,000", "not a whole number", "5000" },
};

START_TEST(a_mistake_is_explained_and_changes_nothing)
{
    ck_assert_int_eq(parse(mistakes[_i].text), -EINVAL);
    ASSERT_CONTAINS(err.message, mistakes[_i].message);
    ASSERT_CONTAINS(err.remedy, mistakes[_i].remedy);
    ck_assert_ptr_null(strstr(error_text(&err), "secret"));
    assert_defaults();
}
END_TEST

static const struct {
    const char *start, *repeated;
    int times;
    const char *message;
} excesses[] = {
    { "groups: ", "[", 100000, "more than 16 levels" },
    { "groups: [", "a,", 5000, "more than 4096 keys and values" },
    { "", "#\n", 128 * 1024 + 1, "256 KiB" },
    { "labels:\n  rack: ", "x", 257, "longer than 256 bytes" },
    { "influxdb:\n", "- url: http://a\n", 9, "more than 8" },
};

START_TEST(input_past_a_limit_is_refused)
{
    struct buffer text = { 0 };

    buffer_add(&text, excesses[_i].start);
    for (int i = 0; i < excesses[_i].times; i++)
        buffer_add(&text, excesses[_i].repeated);
    ck_assert_int_lt(parse(buffer_text(&text)), 0);
    ASSERT_CONTAINS(err.message, excesses[_i].message);
    buffer_free(&text);
}
END_TEST

START_TEST(a_file_that_cannot_be_read_is_named)
{
    ck_assert_int_eq(config_add_file(&config, &linux_os, "/no/such.yaml", &err), -ENOENT);
    ASSERT_CONTAINS(err.message, "/no/such.yaml: ");
    ck_assert_int_eq(config_add_file(&config, &linux_os, "/dev/zero", &err), -EFBIG);
    ASSERT_CONTAINS(err.message, "256 KiB");
}
END_TEST

static const struct {
    const char *text, *host_or_fault;
    int port; /* -1: refused */
} addresses[] = {
    { "0.0.0.0:0", "0.0.0.0", 0 },
    { "node-1.example:65535", "node-1.example", 65535 },
    { "[::1]:80", "::1", 80 },
    { "[fe80::1%eth0]:80", "fe80::1%eth0", 80 },
    { "localhost", "port is missing", -1 },
    { ":80", "host is missing", -1 },
    { "::1:80", "brackets", -1 },
    { "[::1:80", "closing bracket", -1 },
    { "a:65536", "0 to 65535", -1 },
    { "a:-1", "0 to 65535", -1 },
    { "127.1:80", "neither", -1 },
    { "[nope]:80", "neither", -1 },
    { "*:80", "neither", -1 },
    { "19476", "not HOST:PORT", -1 },
};

START_TEST(reads_listen_addresses)
{
    int rc = config_set_flag(&config, "--listen", addresses[_i].text, &err);

    if (addresses[_i].port < 0) {
        ck_assert_int_eq(rc, -EINVAL);
        ASSERT_CONTAINS(err.message, "--listen: ");
        ASSERT_CONTAINS(err.message, addresses[_i].host_or_fault);
        return;
    }
    ck_assert_int_eq(rc, 0);
    ck_assert_str_eq(config.listen.host, addresses[_i].host_or_fault);
    ck_assert_int_eq(config.listen.port, addresses[_i].port);
}
END_TEST

START_TEST(flags_override_the_file)
{
    ASSERT_PARSES("interval: 1m\ngroups: [A]\nprometheus: {listen: off}");
    ck_assert(!config.listen.enabled);
    ck_assert_int_eq(config_set_flag(&config, "--listen", "localhost:1", &err), 0);
    ck_assert(config.listen.enabled);
    ck_assert_int_eq(config_set_flag(&config, "--interval", "100ms", &err), 0);
    ck_assert_int_eq(config_set_flag(&config, "--groups", "MEM, CPI,", &err), 0);

    ck_assert_int_eq(config_set_flag(&config, "--interval", "2h", &err), -EINVAL);
    ck_assert_int_eq(config_set_flag(&config, "--groups", "", &err), -EINVAL);
    ck_assert_int_eq(config_set_flag(&config, "--groups", "B,B", &err), -EINVAL);
    ck_assert_str_eq(err.message, "--groups: duplicate entry \"B\"");

    ck_assert_int_eq(config.interval_ns, 100000000);
    ck_assert_uint_eq(config.groups.count, 2);
    ck_assert_str_eq(config.groups.items[1].name, "CPI");
    ck_assert_str_eq(config.groups.items[1].origin, "--groups");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_ROWS(tests, a_file_that_says_nothing_leaves_the_defaults, silent);
    tcase_add_test(tests, the_example_holds_the_defaults);
    tcase_add_test(tests, the_examples_commented_keys_are_valid);
    tcase_add_test(tests, reads_every_key);
    tcase_add_test(tests, a_later_list_of_sinks_replaces_only_its_own_kind);
    ADD_ROWS(tests, how_a_file_is_saved_makes_no_difference, saved_differently);
    ADD_ROWS(tests, a_mistake_is_explained_and_changes_nothing, mistakes);
    ADD_ROWS(tests, input_past_a_limit_is_refused, excesses);
    tcase_add_test(tests, a_file_that_cannot_be_read_is_named);
    ADD_ROWS(tests, reads_listen_addresses, addresses);
    tcase_add_test(tests, flags_override_the_file);
}
