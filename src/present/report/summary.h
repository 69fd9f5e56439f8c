// What the sections of the summary share. It is a list of named values at levels from 0, and in
// text some sections are tables instead.
#pragma once

#include "present/report/analysis.h"

void add_heading(struct report *report, const char *name);
void add_item(struct report *report, unsigned level, const char *name, struct value value);
// Scripts get the value, and people what the format spells.
void add_item_as(struct report *report, unsigned level, const char *name, struct value value,
		 const char *format, ...) __attribute__((format(printf, 5, 6)));
// Scripts always get it, and people only if it happened.
void add_mishap(struct report *report, const char *name, uint64_t count);
void add_info(struct report *report, const char *name, const char *key);
// Writes the rows under the columns that were added. For scripts, each is an item named by its
// first column, with the value of its first time and the other columns below.
struct error *add_table(struct report *report, struct table *table, const struct rows *rows);

// How many of a list's items to add.
size_t listed(const struct report *report, size_t count, size_t most_in_text);
// Says how many were left out, if any, and which options show them.
void add_unlisted(struct report *report, size_t count, const char *options);

// The filtered samples again, with a row for each value of one dimension, the hottest first.
struct breakdown {
	struct answer answer;
	struct rows rows;
};

struct error *break_down(const struct report *report, const struct dimension *by,
			 struct breakdown *breakdown);
void breakdown_deinit(struct breakdown *breakdown);

// Adds what all analyses have for this place.
struct error *add_sections(struct report *report, enum summary_place place);
