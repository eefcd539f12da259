#include "exporters/tables/timeline.h"

#include "exporters/tables/csv.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static struct result_rows sampled_rows(const struct result_table *result)
{
    struct result_rows events = result->events;

    if (result->metrics.count)
        return result->metrics;
    if (events.count && events.items->with_exponent) /* the runtime is no event */
        return (struct result_rows){ events.items + 1, events.count - 1 };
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

static void add_columns(const struct timeline_style *style, const struct result_table *result,
                        struct buffer *out)
{
    buffer_printf(out, "%s# %s:", style->prefix, result_words(result)->timeline_list);
    for (size_t i = 0; i < result->column_count; i++)
        buffer_printf(out, "%c%d", i ? style->separator : ' ', result->cpus[i]);
    buffer_add_char(out, '\n');
}

void timeline_headers(const struct timeline_style *style, const struct result_table *results,
                      size_t count, struct buffer *out)
{
    for (size_t i = 0; i < count; i++) {
        struct result_rows rows = sampled_rows(&results[i]);

        if (!i || results[i].of_gpus != results[i - 1].of_gpus)
            add_columns(style, &results[i], out);
        buffer_printf(out, "%s# GID", style->prefix);
        add_name(style, results[i].metrics.count ? "MetricsCount" : "EventCount", out);
        add_name(style, result_words(&results[i])->timeline_count, out);
        add_name(style, "Total runtime [s]", out);
        for (size_t j = 0; j < rows.count; j++)
            add_name(style, rows.items[j].name, out);
        buffer_add_char(out, '\n');
    }
}

static void add_value(const struct timeline_style *style, double value, struct buffer *out)
{
    char text[RESULT_NUMBER_SIZE];

    snprintf(text, sizeof text, "%.14g", isnan(value) ? fabs(value) : value); /* no -nan */
    buffer_printf(out, "%c%s%s", style->separator, text,
                  text[strspn(text, "-0123456789")] ? "" : ".0");
}

void timeline_sample(const struct timeline_style *style, const struct result_table *result,
                     double seconds, struct buffer *out)
{
    struct result_rows rows = sampled_rows(result);

    buffer_printf(out, "%s%d%c%zu%c%zu", style->prefix, result->number, style->separator,
                  rows.count, style->separator, result->column_count);
    add_value(style, seconds, out);
    for (size_t i = 0; i < rows.count; i++)
        for (size_t j = 0; j < result->column_count; j++)
            add_value(style, result_shown(result, rows.items[i].values[j]), out);
    buffer_add_char(out, '\n');
}
