// A report as the page draws it. The report's own code makes the columns and the figures.
#pragma once

#include "present/report/report.h"
#include "present/serve/row_id.h"

// What the page asks for besides the options of the report.
struct grid_wishes {
	size_t most_rows;
	const char *search;	       // keeps the rows whose names contain it; or NULL
	struct map open_by_row;	       // 1 or 0 for the rows that the user has opened or closed
	row_id callers_of, callees_of; // for gprof-cc, one of these
};

// Adds the columns, the rows and the warnings to `out`.
struct error *grid_make(struct report_options options, const struct report_input *inputs,
			const struct grid_wishes *wishes, json_t *out);

// The rest is for the trees, which add rows of their own.

struct grid {
	struct report report; // first, so that its table leads back here
	const struct grid_wishes *wishes;
	json_t *rows;
	size_t omitted;
	json_t *section; // the summary's last heading
	size_t section_items;
	struct callers *callers; // of a flat report's rows, once one is open
	struct error *failure;
};

static inline struct grid *grid_of(struct report *report)
{
	return (struct grid *)report;
}

struct grid_row {
	const struct row *row;
	row_id id;
	const char *label;
	const struct grouping *grouping; // what the label is of
	bool has_children, opens_by_default;
	bool has_self_alone; // as a caller of a flat report's row: its other figures mean nothing
};

// Whether it was added, and is open: its children then follow.
bool grid_add_row(struct grid *grid, struct grid_row row);
// Threads and processes share names, so their numbers say which one is meant.
const struct dimension *exact_dimension(const struct dimension *dimension);
// The name by which -source-object finds the point's function; NULL for a placeholder.
const char *source_object_name(struct view *view, const struct point *point);
