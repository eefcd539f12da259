#include "exporters/report/xml.h"

#include "exporters/format/wire_text.h"

#include <stdio.h>

static const char *escape(char c)
{
    switch (c) {
    case '&':
        return "&amp;";
    case '<':
        return "&lt;";
    case '>':
        return "&gt;";
    default: /* XML has no way to write most control characters */
        return (unsigned char)c < ' ' && c != '\t' && c != '\n' ? "_" : NULL;
    }
}

static void add_element(int depth, const char *tag, const char *text, struct buffer *out)
{
    buffer_printf(out, "%*s<%s>", 2 * depth, "", tag);
    wire_add_text(out, text, escape);
    buffer_printf(out, "</%s>\n", tag);
}

static void add_values(const struct report *report, const double *values, bool with_exponent,
                       struct buffer *out)
{
    char tag[32], text[REPORT_NUMBER_SIZE];

    for (size_t i = 0; i < report->column_count; i++) {
        snprintf(tag, sizeof tag, "%s%d", report_words(report)->xml_tag, report->cpus[i]);
        add_element(4, tag, report_number(report_shown(report, values[i]), with_exponent, text),
                    out);
    }
}

static void add_region(const struct report *report, struct buffer *out)
{
    buffer_add(out, "    <region>\n");
    add_element(3, "name", report->region.tag, out);
    buffer_add(out, "      <runtime>\n");
    add_values(report, report->region.seconds, true, out);
    buffer_add(out, "      </runtime>\n      <calls>\n");
    add_values(report, report->region.calls, false, out);
    buffer_add(out, "      </calls>\n    </region>\n");
}

static void add_row(const struct report *report, const struct report_row *row, struct buffer *out)
{
    static const char *const statistic_tags[STAT_COUNT] = { "sum", "min", "max", "avg" };
    const char *kind = row->counter ? "event" : "metric";
    char text[REPORT_NUMBER_SIZE];
    double statistics[STAT_COUNT];

    buffer_printf(out, "      <%s>\n", kind);
    add_element(4, "name", row->name, out);
    if (row->counter)
        add_element(4, "counter", row->counter, out);
    add_values(report, row->values, row->with_exponent, out);
    report_statistics(row->values, report->column_count, statistics);
    for (size_t i = 0; report->with_statistics && i < STAT_COUNT; i++)
        add_element(4, statistic_tags[i],
                    report_number(report_shown(report, statistics[i]), false, text), out);
    buffer_printf(out, "      </%s>\n", kind);
}

static void add_rows(const char *tag, const struct report *report, const struct report_rows *rows,
                     struct buffer *out)
{
    if (!rows->count)
        return;
    buffer_printf(out, "    <%s>\n", tag);
    for (size_t i = 0; i < rows->count; i++)
        add_row(report, &rows->items[i], out);
    buffer_printf(out, "    </%s>\n", tag);
}

void xml_reports(const struct report_info *info, const struct report *reports, size_t count,
                 struct buffer *out)
{
    char clock[REPORT_NUMBER_SIZE];

    buffer_add(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<perfctr>\n");
    add_element(1, "name", info->cpu_name, out);
    add_element(1, "clock", report_clock(info, clock), out);
    for (const struct report *report = reports; report < reports + count; report++) {
        buffer_printf(out, "  <group%d>\n", report->number);
        add_element(2, "name", report->name, out);
        if (report->region.tag)
            add_region(report, out);
        add_rows("rawvalues", report, &report->events, out);
        add_rows("metrics", report, &report->metrics, out);
        buffer_printf(out, "  </group%d>\n", report->number);
    }
    buffer_add(out, "</perfctr>\n");
}
