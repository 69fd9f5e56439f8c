// Some labels hold a line or an address, which a rebuild may move. This finds those of two results
// that stand for the same code.
#pragma once

#include "present/report/report.h"

// Zero is empty.
struct moves {
	struct intern_pool keys;
	struct map spot_by_label[MOST_COMPARED];
	VEC(struct spot) spots;
};

void moves_deinit(struct moves *moves);

void moves_find(struct moves *moves, const struct grouping *grouping,
		const struct report_input inputs[MOST_COMPARED],
		const struct rows rows[MOST_COMPARED]);

// Gives equal numbers, from 0 up, to the points of either side that belong in one row.
uint32_t moves_number(struct moves *moves, const struct grouping *grouping, size_t side,
		      struct view *view, const struct point *point, struct intern_pool *numbers);
// Whether the row found no partner, though it may be one of the other side's that found none.
bool moves_leave_doubt(const struct moves *moves, const struct grouping *grouping, size_t side,
		       const struct row *row);
