// The columns of the metrics that come from events.
#pragma once

#include "analysis/events/present/readings.h"
#include "present/format/table.h"

// They take this many of a row's extra cells, from `first_cell`.
size_t metric_cell_count(const struct gauges *gauges);
void add_metric_columns(struct table *table, const struct gauges *gauges, unsigned first_cell);
// The view keeps the cells' texts.
void fill_metric_cells(const struct gauges *gauges, const struct event_sum *sums, struct view *view,
		       struct value *cells);
// Explains the marks under a table in text, if it shows a metric.
void write_metric_legend(const struct table *table, unsigned first_cell);
