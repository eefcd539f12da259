#include "exporters/table.h"

#include "common/arena.h"

#include <math.h>

enum { RULE_WIDTH = 80 };

struct cell {
    const char *text;
    bool is_number; /* stands on the right; the others are centred */
};

/* Cells row by row, the headings first. */
struct grid {
    struct arena arena;
    VECTOR(struct cell) cells;
    size_t columns;
    bool failed;
};

static void repeat(struct buffer *out, char c, size_t count)
{
    while (count--)
        buffer_add_char(out, c);
}

/* In characters of UTF-8, for a unit such as µs. */
static size_t width_of(const char *text)
{
    size_t width = 0;

    for (; *text; text++)
        width += ((unsigned char)*text & 0xc0) != 0x80;
    return width;
}

static void draw_border(const size_t *widths, size_t columns, struct buffer *out)
{
    for (size_t i = 0; i < columns; i++) {
        buffer_add_char(out, '+');
        repeat(out, '-', widths[i] + 2);
    }
    buffer_add(out, "+\n");
}

static void draw_row(const struct cell *cells, const size_t *widths, size_t columns,
                     struct buffer *out)
{
    for (size_t i = 0; i < columns; i++) {
        size_t room = widths[i] - width_of(cells[i].text);
        size_t after = cells[i].is_number ? 0 : room / 2;

        buffer_add_char(out, '|');
        repeat(out, ' ', 1 + room - after);
        buffer_add(out, cells[i].text);
        repeat(out, ' ', after + 1);
    }
    buffer_add(out, "|\n");
}

static void draw(struct grid *grid, struct buffer *out)
{
    size_t *widths = arena_array(&grid->arena, grid->columns, sizeof *widths);

    if (!widths || grid->failed) {
        out->failed = true;
        return;
    }
    for (size_t i = 0; i < grid->cells.count; i++) {
        size_t width = width_of(grid->cells.items[i].text), *widest = &widths[i % grid->columns];
        *widest = width > *widest ? width : *widest;
    }
    for (size_t i = 0; i < grid->cells.count; i += grid->columns) {
        if (i <= grid->columns)
            draw_border(widths, grid->columns, out);
        draw_row(&grid->cells.items[i], widths, grid->columns, out);
    }
    draw_border(widths, grid->columns, out);
    buffer_add_char(out, '\n');
}

static void add_cell(struct grid *grid, const char *text, bool is_number)
{
    if (!text || !VECTOR_ADD(&grid->arena, &grid->cells, (struct cell){ text, is_number }))
        grid->failed = true;
}

static void add_numbers(struct grid *grid, const double *values, size_t count, bool with_exponent)
{
    char text[REPORT_NUMBER_SIZE];

    for (size_t i = 0; i < count; i++)
        add_cell(grid, arena_copy(&grid->arena, report_number(values[i], with_exponent, text)),
                 isfinite(values[i]));
}

static void add_headings(struct grid *grid, const struct report *report, bool of_events,
                         bool of_statistics)
{
    add_cell(grid, of_events ? "Event" : "Metric", false);
    if (of_events)
        add_cell(grid, "Counter", false);
    if (of_statistics)
        for (size_t i = 0; i < STAT_COUNT; i++)
            add_cell(grid, statistic_names[i], false);
    else
        for (size_t i = 0; i < report->column_count; i++)
            add_cell(grid, arena_printf(&grid->arena, "HWThread %d", report->cpus[i]), false);
    grid->columns = grid->cells.count;
}

static void add_row(struct grid *grid, const struct report *report, const struct report_row *row,
                    bool of_statistics)
{
    double statistics[STAT_COUNT];

    add_cell(grid, of_statistics ? arena_printf(&grid->arena, "%s STAT", row->name) : row->name,
             false);
    if (row->counter)
        add_cell(grid, row->counter, false);
    if (of_statistics) {
        report_statistics(row->values, report->column_count, statistics);
        add_numbers(grid, statistics, STAT_COUNT, false);
    } else {
        add_numbers(grid, row->values, report->column_count, row->with_exponent);
    }
}

static void write_table(const struct report *report, const struct report_rows *rows,
                        bool of_statistics, struct buffer *out)
{
    struct grid grid = { 0 };

    if (!rows->count || (of_statistics && !report->with_statistics))
        return;
    add_headings(&grid, report, rows == &report->events, of_statistics);
    for (size_t i = 0; i < rows->count; i++)
        add_row(&grid, report, &rows->items[i], of_statistics);
    draw(&grid, out);
    arena_free(&grid.arena);
}

void table_rule(struct buffer *out)
{
    repeat(out, '-', RULE_WIDTH);
    buffer_add_char(out, '\n');
}

void table_banner(const struct report_info *info, struct buffer *out)
{
    table_rule(out);
    buffer_printf(out, "CPU name:\t%s\nCPU type:\t%s\n", info->cpu_name, info->cpu_type);
    if (isnan(info->clock_hz))
        buffer_add(out, "CPU clock:\t-\n");
    else
        buffer_printf(out, "CPU clock:\t%.2f GHz\n", info->clock_hz / 1e9);
    table_rule(out);
}

void table_report(const struct report *report, struct buffer *out)
{
    buffer_printf(out, "Group %d: %s\n", report->number, report->name);
    write_table(report, &report->events, false, out);
    write_table(report, &report->events, true, out);
    write_table(report, &report->metrics, false, out);
    write_table(report, &report->metrics, true, out);
}
