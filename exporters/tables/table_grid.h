/* A result's tables as cells, which the text tables and CSV share. */
#pragma once

#include "common/arena.h"
#include "exporters/tables/result.h"

enum cell_kind { CELL_TEXT, CELL_NUMBER, CELL_NO_NUMBER /* "-" or "inf" */ };

struct cell {
    const char *text;
    enum cell_kind kind;
};

struct grid {
    const char *title;         /* Raw or Metric, with or without STAT */
    VECTOR(struct cell) cells; /* row by row, the headings first */
    size_t columns;
};

/* Free the arena. */
struct grids {
    struct grid region; /* its times and calls, which come before the first table; or no cells */
    VECTOR(struct grid) tables;
    struct arena arena;
    bool failed; /* memory ran out */
};

struct grids grids_of(const struct result_table *result);
