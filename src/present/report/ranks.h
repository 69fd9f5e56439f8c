// What reports say only of a job: the least, mean and most over its ranks.
#pragma once

#include "present/report/report.h"

// How a weight is spread over the ranks. Zero is empty.
struct spread {
	uint64_t least, most, sum;
	uint32_t ranks; // that were added; all others have none of it
};

void spread_add(struct spread *spread, uint64_t weight);
// By 1 + the index of a rank: whether it has a thread that the filters keep. The caller frees it.
bool *ranks_kept(struct report *report, size_t *count);

enum { CELL_LEAST, CELL_MEAN, CELL_MOST, RANK_CELLS };
extern const char *const rank_cell_names[RANK_CELLS];

void fill_spread_cells(struct value cells[static RANK_CELLS], const struct catalog *catalog,
		       const struct spread *spread, size_t ranks);

// For a flat report, unless its rows already lie within ranks. They use the rows' first cells.
void add_rank_columns(struct table *table, const struct grouping *grouping);
struct error *fill_rank_cells(struct report *report, struct rows *rows);

// The summary's section.
struct error *add_ranks(struct report *report);
