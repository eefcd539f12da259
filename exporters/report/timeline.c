#include "exporters/report/timeline.h"

#include "exporters/report/csv.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static struct report_rows sampled_rows(const struct report *report)
{
    struct report_rows events = report->events;

    if (report->metrics.count)
        return report->metrics;
    if (events.count && events.items->with_exponent) /* the runtime is no event */
        return (struct report_rows){ events.items + 1, events.count - 1 };
    return events;
}

static void add_name(const struct timeline_style *style, const char *name, struct buffer *out)
{
    buffer_add_char(out, style->separator);
    if (style->separator == ' ') /* only people can read such a header */
        buffer_add(out, name);
    else
        csv_add_text(out, name, style->separator);
}

static void add_columns(const struct timeline_style *style, const struct report *report,
                        struct buffer *out)
{
    buffer_printf(out, "%s# %s:", style->prefix, report_words(report)->timeline_list);
    for (size_t i = 0; i < report->column_count; i++)
        buffer_printf(out, "%c%d", i ? style->separator : ' ', report->cpus[i]);
    buffer_add_char(out, '\n');
}

void timeline_headers(const struct timeline_style *style, const struct report *reports,
                      size_t count, struct buffer *out)
{
    for (size_t i = 0; i < count; i++) {
        struct report_rows rows = sampled_rows(&reports[i]);

        if (!i || reports[i].of_gpus != reports[i - 1].of_gpus)
            add_columns(style, &reports[i], out);
        buffer_printf(out, "%s# GID", style->prefix);
        add_name(style, reports[i].metrics.count ? "MetricsCount" : "EventCount", out);
        add_name(style, report_words(&reports[i])->timeline_count, out);
        add_name(style, "Total runtime [s]", out);
        for (size_t j = 0; j < rows.count; j++)
            add_name(style, rows.items[j].name, out);
        buffer_add_char(out, '\n');
    }
}

static void add_value(const struct timeline_style *style, double value, struct buffer *out)
{
    char text[REPORT_NUMBER_SIZE];

    snprintf(text, sizeof text, "%.14g", isnan(value) ? fabs(value) : value); /* no -nan */
    buffer_printf(out, "%c%s%s", style->separator, text,
                  text[strspn(text, "-0123456789")] ? "" : ".0");
}

void timeline_sample(const struct timeline_style *style, const struct report *report,
                     double seconds, struct buffer *out)
{
    struct report_rows rows = sampled_rows(report);

    buffer_printf(out, "%s%d%c%zu%c%zu", style->prefix, report->number, style->separator,
                  rows.count, style->separator, report->column_count);
    add_value(style, seconds, out);
    for (size_t i = 0; i < rows.count; i++)
        for (size_t j = 0; j < report->column_count; j++)
            add_value(style, report_shown(report, rows.items[i].values[j]), out);
    buffer_add_char(out, '\n');
}
