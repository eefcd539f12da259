#include "exporters/tables/table_grid.h"

#include <math.h>

static void add_cell(struct grid *grid, const char *text, enum cell_kind kind)
{
    if (!text || !VECTOR_ADD(grid->arena, &grid->cells, (struct cell){ text, kind }))
        grid->failed = true;
}

static void add_numbers(struct grid *grid, const struct result *result, const double *values,
                        size_t count, bool with_exponent)
{
    char text[RESULT_NUMBER_SIZE];

    for (size_t i = 0; i < count; i++) {
        double value = result_shown(result, values[i]);

        add_cell(grid, arena_copy(grid->arena, result_number(value, with_exponent, text)),
                 isfinite(value) ? CELL_NUMBER : CELL_NO_NUMBER);
    }
}

/* Those over the numbers, which end the first row. */
static void add_headings(struct grid *grid, const struct result *result, bool of_statistics)
{
    if (of_statistics)
        for (size_t i = 0; i < STAT_COUNT; i++)
            add_cell(grid, statistic_names[i], CELL_TEXT);
    else
        for (size_t i = 0; i < result->column_count; i++)
            add_cell(
                grid,
                arena_printf(grid->arena, "%s %d", result_words(result)->heading, result->cpus[i]),
                CELL_TEXT);
    grid->columns = grid->cells.count;
}

static void add_row(struct grid *grid, const struct result *result, const struct result_row *row,
                    bool of_statistics)
{
    double statistics[STAT_COUNT];

    add_cell(grid, of_statistics ? arena_printf(grid->arena, "%s STAT", row->name) : row->name,
             CELL_TEXT);
    if (row->counter)
        add_cell(grid, row->counter, CELL_TEXT);
    if (of_statistics) {
        result_statistics(row->values, result->column_count, statistics);
        add_numbers(grid, result, statistics, STAT_COUNT, false);
    } else {
        add_numbers(grid, result, row->values, result->column_count, row->with_exponent);
    }
}

static void fill_region(struct grid *grid, const struct result *result)
{
    add_cell(grid, REGION_TITLE, CELL_TEXT);
    add_headings(grid, result, false);
    add_cell(grid, REGION_SECONDS, CELL_TEXT);
    for (size_t i = 0; i < result->column_count; i++)
        add_cell(grid, arena_printf(grid->arena, "%.6f", result->region.seconds[i]), CELL_NUMBER);
    add_row(grid, result, &(struct result_row){ REGION_CALLS, NULL, result->region.calls }, false);
}

static void write_grid(const struct result *result, const struct result_rows *rows,
                       bool of_statistics, const char *title, grid_writer *write,
                       struct buffer *out)
{
    struct arena arena = { 0 };
    struct grid grid = { .title = title, .arena = &arena }, lead = { .arena = &arena };
    bool of_events = rows == &result->events;

    if (!rows->count || (of_statistics && !result->with_statistics))
        return;
    if (result->region.tag && of_events && !of_statistics) {
        fill_region(&lead, result);
        grid.lead = &lead;
    }
    add_cell(&grid, of_events ? "Event" : "Metric", CELL_TEXT);
    if (of_events)
        add_cell(&grid, "Counter", CELL_TEXT);
    add_headings(&grid, result, of_statistics);
    for (size_t i = 0; i < rows->count; i++)
        add_row(&grid, result, &rows->items[i], of_statistics);
    if (grid.failed || lead.failed)
        out->failed = true;
    else
        write(result, &grid, out);
    arena_free(&arena);
}

void grids_write(const struct result *result, grid_writer *write, struct buffer *out)
{
    write_grid(result, &result->events, false, "Raw", write, out);
    write_grid(result, &result->events, true, "Raw STAT", write, out);
    write_grid(result, &result->metrics, false, "Metric", write, out);
    write_grid(result, &result->metrics, true, "Metric STAT", write, out);
}
