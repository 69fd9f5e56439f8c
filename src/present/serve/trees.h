// The rows of a grid that open: only those that are open are worked out.
#pragma once

#include "present/serve/grid.h"

// These write into a grid whose report was prepared as top-down, and as hotspots.
extern const struct report_type top_down_tree, neighbours_tree;

// Adds what leads to a row of a flat report: its functions if it has several, and their callers.
struct error *add_callers_of_row(struct grid *grid, const struct row *row, row_id id);
void callers_free(struct callers *callers);

static inline bool has_amounts(const struct amounts *amounts)
{
	return memcmp(amounts, &(struct amounts){0}, sizeof(*amounts)) != 0;
}
