// What reports say only of a job: the least, mean and most over its ranks.
#pragma once

#include "present/report/report.h"
#include "query/spread.h"

enum { CELL_LEAST, CELL_MEAN, CELL_MOST, RANK_CELLS };
extern const char *const rank_cell_names[RANK_CELLS];

void fill_spread_cells(struct value cells[static RANK_CELLS], const struct catalog *catalog,
		       const struct spread *spread, size_t ranks);

// For a flat report, unless its rows already lie within ranks. They use the rows' first cells.
void add_rank_columns(struct table *table, const struct grouping *grouping);
struct error *fill_rank_cells(struct report *report, struct rows *rows);

// The summary's section.
struct error *add_ranks(struct report *report);
