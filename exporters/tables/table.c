#include "exporters/tables/table.h"

#include "exporters/format/wire_text.h"
#include "exporters/tables/table_grid.h"

#include <math.h>

enum { RULE_WIDTH = 80 };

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
        size_t after = cells[i].kind == CELL_NUMBER ? 0 : room / 2;

        buffer_add_char(out, '|');
        repeat(out, ' ', 1 + room - after);
        buffer_add(out, cells[i].text);
        repeat(out, ' ', after + 1);
    }
    buffer_add(out, "|\n");
}

static void draw(const struct grid *grid, const char *after, struct buffer *out)
{
    size_t *widths = arena_array(grid->arena, grid->columns, sizeof *widths);

    if (!widths) {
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
    buffer_add(out, after);
}

static void draw_with_lead(const struct grid *grid, const char *after_each, struct buffer *out)
{
    if (grid->lead)
        draw(grid->lead, after_each, out);
    draw(grid, after_each, out);
}

static void draw_packed(const struct result *result, const struct grid *grid, struct buffer *out)
{
    (void)result;
    draw_with_lead(grid, "", out);
}

static void draw_spaced(const struct result *result, const struct grid *grid, struct buffer *out)
{
    (void)result;
    draw_with_lead(grid, "\n", out);
}

void table_rule(struct buffer *out)
{
    repeat(out, '-', RULE_WIDTH);
    buffer_add_char(out, '\n');
}

void table_cpu(const struct result_info *info, struct buffer *out)
{
    buffer_printf(out, "CPU name:\t%s\nCPU type:\t%s\n", info->cpu_name, info->cpu_type);
    if (isnan(info->clock_hz))
        buffer_add(out, "CPU clock:\t-\n");
    else
        buffer_printf(out, "CPU clock:\t%.2f GHz\n", info->clock_hz / 1e9);
}

void table_banner(const struct result_info *info, struct buffer *out)
{
    table_rule(out);
    table_cpu(info, out);
    table_rule(out);
}

static const char *hide_control(char c)
{
    return (unsigned char)c < ' ' || c == '\x7f' ? "_" : NULL;
}

static void write_result(const struct result *result, grid_writer *write, struct buffer *out)
{
    if (result->region.tag) {
        buffer_add(out, "Region ");
        wire_add_text(out, result->region.tag, hide_control);
        buffer_add(out, ", ");
    }
    buffer_printf(out, "Group %d: %s\n", result->number, result->name);
    grids_write(result, write, out);
}

void table_result(const struct result *result, struct buffer *out)
{
    write_result(result, draw_spaced, out);
}

void table_file_result(const struct result_info *info, const struct result *result,
                       struct buffer *out)
{
    table_banner(info, out);
    write_result(result, draw_packed, out);
}
