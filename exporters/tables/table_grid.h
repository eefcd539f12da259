/* A result's tables as cells, which the text tables and CSV share. */
#pragma once

#include "common/arena.h"
#include "common/buffer.h"
#include "exporters/tables/result.h"

enum cell_kind { CELL_TEXT, CELL_NUMBER, CELL_NO_NUMBER /* "-" or "inf" */ };

struct cell {
    const char *text;
    enum cell_kind kind;
};

struct grid {
    const char *title;         /* Raw or Metric, with or without STAT */
    const struct grid *lead;   /* a region's times and calls, which come before its events */
    VECTOR(struct cell) cells; /* row by row, the headings first */
    size_t columns;
    struct arena *arena;
    bool failed;
};

typedef void grid_writer(const struct result *result, const struct grid *grid, struct buffer *out);

/* Calls back for each table that the result has. */
void grids_write(const struct result *result, grid_writer *write, struct buffer *out);
