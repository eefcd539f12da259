/* Random text goes through each exporter and comes back through a reader that is written here from
 * the format's specification. */
#include "random.h"
#include "remote_write_reader.h"
#include "test.h"

#include "common/text.h"
#include "exporters/format/line_protocol.h"
#include "exporters/format/prometheus.h"
#include "exporters/format/remote_write.h"
#include "exporters/tables/csv.h"

#include <stdio.h>

enum { SEEDS = 10, TEXTS = 200, MAX_PIECES = 8, TEXT_SIZE = 200 };

/* Bytes, and what docs/reference/config.md promises for them where that is something else. No two
 * broken sequences join to make a character. */
static const struct piece {
    const char *bytes, *in_prometheus, *in_influx;
} pieces[] = {
    { "a" },
    { "n" },
    { "\"" },
    { "'" },
    { "," },
    { "=" },
    { " " },
    { "#" },
    { "}" },
    { "+" },
    { "-" },
    { "@" },
    { ";" },
    { "\xc3\xa9" },
    { "\xe2\x82\xac" },
    { "\xf0\x9f\x98\x80" },
    { "\\", NULL, "_" },
    { "\n", NULL, "_" },
    { "\r", NULL, "_" },
    { "\t", NULL, "_" },
    { "\x7f", NULL, "_" },
    { "\xff", "_", "_" },
    { "\xc3", "_", "_" },
    { "\xe2\x82", "__", "__" },
    { "\xc0\x8a", "__", "__" },
    { "\xed\xa0\x80", "___", "___" },
    { "\xf4\x90\x80\x80", "____", "____" },
    { "\nup x=1 1\n", NULL, "_up x=1 1_" },
};

struct text {
    char bytes[TEXT_SIZE], in_prometheus[TEXT_SIZE], in_influx[TEXT_SIZE];
};

static struct buffer out;
static const char *cursor;

static void append(char text[TEXT_SIZE], const char *more)
{
    size_t length = strlen(text);

    snprintf(text + length, TEXT_SIZE - length, "%s", more);
}

static struct text any_text(void)
{
    struct text text = { 0 };

    for (int left = random_below(MAX_PIECES); left >= 0; left--) {
        const struct piece *piece = &RANDOM_ITEM(pieces);

        append(text.bytes, piece->bytes);
        append(text.in_prometheus, piece->in_prometheus ? piece->in_prometheus : piece->bytes);
        append(text.in_influx, piece->in_influx ? piece->in_influx : piece->bytes);
    }
    return text;
}

static void render(int (*renderer)(const struct snapshot *, struct buffer *), const char *label,
                   const char *hostname, const char *help)
{
    struct layout *layout = layout_new(&(struct label){ "rack", label }, 1);

    ck_assert_int_eq(layout_add(layout, &(struct family){ "node", "up", help }, NULL, 0), 0);

    struct snapshot *snapshot = snapshot_new(layout);
    snapshot->values[0] = 7;
    snapshot->wall_ns = 9 * NS_PER_MS;
    snprintf(snapshot->hostname, sizeof snapshot->hostname, "%s", hostname);
    ck_assert_int_eq(renderer(snapshot, &out), 0);
    snapshot_release(snapshot);
    layout_release(layout);
    cursor = buffer_text(&out);
}

static int render_points(const struct snapshot *snapshot, struct buffer *lines)
{
    return line_protocol_render(snapshot, false, lines);
}

static int render_samples(const struct snapshot *snapshot, struct buffer *records)
{
    struct remote_write_stream stream = { 0 };

    buffer_truncate(records, 0);
    remote_write_render(&stream, snapshot, records);
    remote_write_free(&stream);
    return records->failed;
}

static void expect(const char *syntax)
{
    ck_assert_msg(text_after(cursor, syntax), "no \"%s\" at \"%s\"", syntax, cursor);
    cursor += strlen(syntax);
}

/* Reads up to one of `ends`. A backslash must be followed by one of `escapes`. */
static void expect_escaped(const char *wanted, const char *ends, const char *escapes)
{
    struct buffer value = { 0 };

    for (; !strchr(ends, *cursor); cursor++) {
        bool escaped = *cursor == '\\';

        cursor += escaped;
        if (escaped)
            ck_assert_msg(*cursor && strchr(escapes, *cursor), "a bad escape in %s", out.data);
        buffer_append(&value, escaped && *cursor == 'n' ? "\n" : cursor, 1);
    }
    ck_assert_str_eq(buffer_text(&value), wanted);
    buffer_free(&value);
}

/* RFC 4180. */
static void read_cell(struct buffer *cell)
{
    if (*cursor != '"') {
        buffer_append(cell, cursor, strcspn(cursor, ",\"\r\n"));
        cursor += cell->length;
        return;
    }
    for (cursor++; *cursor && (*cursor != '"' || cursor[1] == '"'); cursor++) {
        cursor += *cursor == '"';
        buffer_add_char(cell, *cursor);
    }
    expect("\"");
}

START_TEST(prometheus_gets_one_series_with_the_text)
{
    random_seed(_i);
    for (int n = 0; n < TEXTS; n++) {
        const struct text label = any_text(), help = any_text();

        render(prometheus_render, label.bytes, "n1", help.bytes);
        expect("# HELP hpmon_node_up ");
        expect_escaped(help.in_prometheus, "\n", "\\n");
        expect("\n# TYPE hpmon_node_up gauge\nhpmon_node_up{rack=\"");
        expect_escaped(label.in_prometheus, "\"\n", "\\n\"");
        ck_assert_str_eq(cursor, "\"} 7\n");
    }
    buffer_free(&out);
}
END_TEST

START_TEST(remote_write_gets_samples_with_the_text)
{
    struct buffer wanted = { 0 }, got = { 0 };

    random_seed(_i);
    for (int n = 0; n < TEXTS; n++) {
        const struct text label = any_text(), host = any_text();
        const char *name = host.in_prometheus, *rack = label.in_prometheus;

        render(render_samples, label.bytes, host.bytes, "Help.");
        buffer_truncate(&wanted, 0);
        for (int i = 0; i < 2; i++)
            buffer_printf(&wanted,
                          "__name__=hpmon_%s hostname=%s instance=%s job=hpmon rack=%s %d @9\n",
                          i ? "node_up" : "remote_write_info", name, name, rack, i ? 7 : 1);
        ck_assert_str_eq(describe_request(&out, &got), wanted.data);
    }
    buffer_free(&wanted);
    buffer_free(&got);
    buffer_free(&out);
}
END_TEST

START_TEST(influx_gets_one_point_with_the_text)
{
    random_seed(_i);
    for (int n = 0; n < TEXTS; n++) {
        const struct text label = any_text(), host = any_text();

        render(render_points, label.bytes, host.bytes, "Help.");
        expect("hpmon_node,hostname=");
        expect_escaped(host.in_influx, ",= \n", ",= ");
        expect(",rack=");
        expect_escaped(label.in_influx, ",= \n", ",= ");
        ck_assert_str_eq(cursor, " up=7 9000000\n");
    }
    buffer_free(&out);
}
END_TEST

START_TEST(a_spreadsheet_gets_one_cell_with_the_text_and_no_formula)
{
    random_seed(_i);
    for (int n = 0; n < TEXTS; n++) {
        const struct text text = any_text();
        bool is_formula = strchr("=+-@\t\r", *text.bytes);
        struct buffer cell = { 0 };

        csv_add_text(&out, text.bytes, ',');
        cursor = buffer_text(&out);
        read_cell(&cell);
        ck_assert_str_eq(cursor, "");
        ck_assert_pstr_eq(text_after(buffer_text(&cell), is_formula ? "'" : ""), text.bytes);
        buffer_free(&cell);
        buffer_free(&out);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, prometheus_gets_one_series_with_the_text, 0, SEEDS);
    tcase_add_loop_test(tests, remote_write_gets_samples_with_the_text, 0, SEEDS);
    tcase_add_loop_test(tests, influx_gets_one_point_with_the_text, 0, SEEDS);
    tcase_add_loop_test(tests, a_spreadsheet_gets_one_cell_with_the_text_and_no_formula, 0, SEEDS);
}
