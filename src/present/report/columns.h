// The sets of columns that reports share.
#pragma once

#include "present/format/table.h"

// One for each dimension.
void add_key_columns(struct table *table, const struct grouping *grouping);
// One for each metric, with the header of a flat report or of a tree.
void add_self_columns(struct table *table, bool in_tree);
// The total of each major metric, shown in the formats that `flags` name.
void add_total_columns(struct table *table, unsigned flags, bool with_share);
// Those of the analyses, if the grouping has functions.
void add_function_columns(struct table *table, const struct grouping *grouping, bool in_stacks);
// The formats that usually show a metric.
unsigned metric_formats(const struct metric *metric);
// What describes the grouping's rows, but for the attributes in `left_out` and those already there.
void add_detail_columns(struct table *table, const struct grouping *grouping,
			struct view_modes modes, unsigned left_out);

// The ATTRIBUTE_BITs of the grouping's dimensions, and of their details if asked.
unsigned grouping_attributes(const struct grouping *grouping, bool with_details);
