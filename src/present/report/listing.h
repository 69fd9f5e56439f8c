// What annotated source and assembly share: a section for each piece of the function's code.
#pragma once

#include "present/report/report.h"
#include "query/exact_names.h"

// The cells of a listing's rows.
enum { CELL_CODE, CELL_LINE, CELL_ADDRESS, CELL_BLOCK };

// Makes the query group by its contexts and by `position`, and adds the contexts' columns.
void listing_prepare(struct report *report, enum dimension_id position);
// Adds the columns that follow the code, and chooses among them all.
struct error *listing_finish_columns(struct report *report);

struct listing_kind {
	bool (*is_in_function)(const struct row *row, const char *name);
	// Orders rows of one context by section, and within a section by position.
	int (*compare_sections)(const struct row *a, const struct row *b);
	uint64_t (*position)(const struct row *row);
	// Called for each section in which the function has time, with all its rows that have any.
	struct error *(*write_section)(struct report *report, const struct row *timed, size_t count,
				       void *context);
	void *context;
};

// If the answer does not hold the function, the error names the nearest that it does.
struct error *listing_write(struct report *report, const struct listing_kind *kind);

// A row without time, in the same context and function as `like`.
struct row listing_idle_row(const struct row *like);

// Adds a line of a source file to the row's places, unless it is unknown or already there.
void listing_add_place(struct row *row, uint32_t source_file, uint32_t line);

void listing_write_lines(struct report *report, const char *title, struct rows *rows);
