#include "exporters/report/table_grid.h"

#include <math.h>

static void add_cell(struct grid *grid, const char *text, enum cell_kind kind)
{
    if (!text || !VECTOR_ADD(grid->arena, &grid->cells, (struct cell){ text, kind }))
        grid->failed = true;
}

static void add_numbers(struct grid *grid, const struct report *report, const double *values,
                        size_t count, bool with_exponent)
{
    char text[REPORT_NUMBER_SIZE];

    for (size_t i = 0; i < count; i++) {
        double value = report_shown(report, values[i]);

        add_cell(grid, arena_copy(grid->arena, report_number(value, with_exponent, text)),
                 isfinite(value) ? CELL_NUMBER : CELL_NO_NUMBER);
    }
}

/* Those over the numbers, which end the first row. */
static void add_headings(struct grid *grid, const struct report *report, bool of_statistics)
{
    if (of_statistics)
        for (size_t i = 0; i < STAT_COUNT; i++)
            add_cell(grid, statistic_names[i], CELL_TEXT);
    else
        for (size_t i = 0; i < report->column_count; i++)
            add_cell(
                grid,
                arena_printf(grid->arena, "%s %d", report_words(report)->heading, report->cpus[i]),
                CELL_TEXT);
    grid->columns = grid->cells.count;
}

static void add_row(struct grid *grid, const struct report *report, const struct report_row *row,
                    bool of_statistics)
{
    double statistics[STAT_COUNT];

    add_cell(grid, of_statistics ? arena_printf(grid->arena, "%s STAT", row->name) : row->name,
             CELL_TEXT);
    if (row->counter)
        add_cell(grid, row->counter, CELL_TEXT);
    if (of_statistics) {
        report_statistics(row->values, report->column_count, statistics);
        add_numbers(grid, report, statistics, STAT_COUNT, false);
    } else {
        add_numbers(grid, report, row->values, report->column_count, row->with_exponent);
    }
}

static void fill_region(struct grid *grid, const struct report *report)
{
    add_cell(grid, REGION_TITLE, CELL_TEXT);
    add_headings(grid, report, false);
    add_cell(grid, REGION_SECONDS, CELL_TEXT);
    for (size_t i = 0; i < report->column_count; i++)
        add_cell(grid, arena_printf(grid->arena, "%.6f", report->region.seconds[i]), CELL_NUMBER);
    add_row(grid, report, &(struct report_row){ REGION_CALLS, NULL, report->region.calls }, false);
}

static void write_grid(const struct report *report, const struct report_rows *rows,
                       bool of_statistics, const char *title, grid_writer *write,
                       struct buffer *out)
{
    struct arena arena = { 0 };
    struct grid grid = { .title = title, .arena = &arena }, lead = { .arena = &arena };
    bool of_events = rows == &report->events;

    if (!rows->count || (of_statistics && !report->with_statistics))
        return;
    if (report->region.tag && of_events && !of_statistics) {
        fill_region(&lead, report);
        grid.lead = &lead;
    }
    add_cell(&grid, of_events ? "Event" : "Metric", CELL_TEXT);
    if (of_events)
        add_cell(&grid, "Counter", CELL_TEXT);
    add_headings(&grid, report, of_statistics);
    for (size_t i = 0; i < rows->count; i++)
        add_row(&grid, report, &rows->items[i], of_statistics);
    if (grid.failed || lead.failed)
        out->failed = true;
    else
        write(report, &grid, out);
    arena_free(&arena);
}

void grids_write(const struct report *report, grid_writer *write, struct buffer *out)
{
    write_grid(report, &report->events, false, "Raw", write, out);
    write_grid(report, &report->events, true, "Raw STAT", write, out);
    write_grid(report, &report->metrics, false, "Metric", write, out);
    write_grid(report, &report->metrics, true, "Metric STAT", write, out);
}
