// The sets of columns that reports share.
#pragma once

#include "present/report/table.h"

// One for each dimension.
void add_key_columns(struct table *table, const struct grouping *grouping);
// One for each metric, with the header of a flat report or of a tree. CPU Time is in text too.
void add_self_columns(struct table *table, bool in_tree);
// If the grouping has functions. Counts are never those of one path, and in stacks they say so.
void add_call_columns(struct table *table, const struct grouping *grouping, bool in_stacks);
// The formats that show a metric, and what it needs.
unsigned metric_flags(enum metric_id id);
// What describes the grouping's rows, but for the attributes in `left_out` and those already there.
void add_detail_columns(struct table *table, const struct grouping *grouping,
			struct view_modes modes, unsigned left_out);
// CPU Time:Total in seconds, shown in the formats that `flags` name.
void add_total_column(struct table *table, unsigned flags);

// The ATTRIBUTE_BITs of the grouping's dimensions, and of their details if asked.
unsigned grouping_attributes(const struct grouping *grouping, bool with_details);
