// The columns of a report, and its rows on their way out as text, CSV or JSON.
#pragma once

#include "query/catalog.h"

#include <stdio.h>

enum { ROW_CELLS = 11 };

struct row {
	struct view *view;
	struct point point;
	unsigned blank; // ATTRIBUTE_BITs of what the point does not say about this row
	uint32_t id;	// the report's own; it also settles the order of equal rows
	uint32_t depth; // in a tree
	struct costs costs;
	struct value cells[ROW_CELLS];
	const struct value *extra_cells; // not owned
	// In a listing, "(FILE:LINE)" for each line that the row is code of, the innermost first,
	// where FILE is an index of the source files. Or NULL.
	const char *places;
};

struct rows {
	VEC(struct row) list;
};

enum column_source {
	FROM_ATTRIBUTE, // `index` is its id
	FROM_SELF,	// of the metric
	FROM_TOTAL,
	FROM_CELL,  // `index` is that of one of the row's cells
	FROM_EXTRA, // or of its extra cells
	FROM_FUNCTION,
};

enum column_flag {
	// Without -column, a column is shown in the formats that it names. With it, if it matches.
	IN_TEXT = 1 << 0,
	IN_DATA = 1 << 1,
	IN_BOTH = IN_TEXT | IN_DATA,
	IS_KEY = 1 << 2,   // always shown
	IS_EXTRA = 1 << 3, // for text alone, where it goes with the column of the same name
	IS_SHARE = 1 << 4, // in per cent of the whole
	IS_TREE = 1 << 5,  // indented by the row's depth
	IS_CODE = 1 << 6, // a line of a program, which text cuts at its end and does not abbreviate
	// Dropped for a result that lacks these.
	NEEDS_COUNTS = 1 << 7,
	NEEDS_RANKS = 1 << 8,
	// For -show-as percent, in columns that are no metric's.
	ADDS_UP = 1 << 9,	 // so a cell is a share of the column's sum
	IS_DIFFERENCE = 1 << 10, // of the two columns before it, and a share of the first's sum
};

struct table;

struct column {
	const char *header; // with a metric, a '@' here or in the name stands for the metric's
	enum column_source source;
	unsigned index, flags;
	const char *name;		   // in full, for -column; NULL if that is the header
	const struct dimension *dimension; // that it groups by, or NULL
	const struct label *label;	   // of an attribute that is a label's
	const struct metric *metric;
	struct value (*of)(const struct table *table, const struct row *row); // the function
	const char *cure; // how to collect it, if a result lacks it; otherwise NULL
	bool is_shown;
	double sum; // see table_sum_columns
};

struct sort_key {
	const char *column;
	bool descending;
};

struct table_format {
	void (*begin)(struct table *table); // or NULL
	void (*write_row)(struct table *table, const struct row *row);
	void (*end)(struct table *table); // or NULL
};

extern const struct table_format text_format, csv_format, json_format;

// Usually totals in a tree are shares, and all else is in its own unit.
enum units { UNITS_USUAL, UNITS_VALUES, UNITS_PERCENT, UNITS_SAMPLES };

struct table_style {
	const struct table_format *format;
	const char *delimiter; // of CSV
	size_t width;	       // of text; 0 for no limit
	bool colour;
	const char *const *columns; // parts of the names to keep
	size_t column_count;
	const struct sort_key *sort_keys;
	size_t sort_key_count;
	enum units units;
};

// Those of -column, and then those of the sort keys.
static inline size_t typed_column_count(const struct table_style *style)
{
	return style->column_count + style->sort_key_count;
}

static inline const char *typed_column(const struct table_style *style, size_t i)
{
	return i < style->column_count ? style->columns[i]
				       : style->sort_keys[i - style->column_count].column;
}

// Set the first three, add the columns, and choose among them. Then set `out` and `whole`, and
// write from begin to end.
struct table {
	const struct table_style *style;
	const struct catalog *catalog;
	unsigned unmet; // the NEEDS_ flags that a result does not meet
	VEC(struct column) columns;
	VEC(uint32_t) sort_columns; // one for each sort key
	struct intern_pool names;
	bool hides_zeros;  // in text, where most rows have no weight
	struct terms heat; // what ranks rows; zero for the lead's weight

	FILE *out;
	struct amounts whole; // what shares are of
	size_t rows_written;
	struct buffer pending; // the format's own
};

void table_deinit(struct table *table);

// An empty one for the same results.
static inline struct table table_beside(const struct table *table)
{
	return (struct table){table->style, table->catalog, table->unmet, .out = table->out,
			      .whole = table->whole};
}

static inline bool table_is_text(const struct table *table)
{
	return table->style->format == &text_format;
}

// As -column compares names.
bool column_name_contains(const char *name, const char *part);

// The table keeps its own copy of the header and the name.
void table_add_column(struct table *table, struct column column);
// Applies -column and the sort keys, and refuses those that match nothing, or only what a result
// lacks.
struct error *table_choose_columns(struct table *table);
// Whether a column of this source is shown or sorted by.
bool table_uses(const struct table *table, enum column_source source);

// Finds what per cents are of in the columns that add up. Give it all rows, whatever the limit.
void table_sum_columns(struct table *table, const struct rows *rows);
struct value table_cell(const struct table *table, const struct column *column,
			const struct row *row);
// By the sort keys, and then the hottest first: by self or by total.
int table_compare(const struct table *table, const struct row *a, const struct row *b,
		  enum column_source heat);
void table_sort(const struct table *table, struct rows *rows, enum column_source heat);

// The caller checks the stream for errors.
void table_begin(struct table *table);
void table_write(struct table *table, const struct row *row);
void table_end(struct table *table);
// All three steps, for the first `limit` of the rows.
void table_write_all(struct table *table, const struct rows *rows, size_t limit);
