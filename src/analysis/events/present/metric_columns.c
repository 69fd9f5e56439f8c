#include "analysis/events/present/metric_columns.h"

#include "base/cleanup.h"

// Two lists of names for scripts, and then one for each gauge.
enum { CELL_HIGH, CELL_ROUGH, LIST_CELLS };

size_t metric_cell_count(const struct gauges *gauges)
{
	return LIST_CELLS + gauges->list.count;
}

void add_metric_columns(struct table *table, const struct gauges *gauges, unsigned first_cell)
{
	bool has_any = false;
	for (unsigned i = 0; i < gauges->list.count; i++) {
		const struct event_metric *metric = gauges->list.items[i].metric;
		if (!metric->brief)
			continue;
		unsigned cell = first_cell + LIST_CELLS + i;
		scoped_free char *name = xasprintf("%s:Self", metric->name);
		table_add_column(
			table, (struct column){table_is_text(table) ? metric->brief : metric->name,
					       FROM_EXTRA, cell, IN_BOTH, name});
		has_any = true;
	}
	if (!has_any)
		return;
	table_add_column(table, (struct column){"High Metrics", FROM_EXTRA, first_cell + CELL_HIGH,
						IN_DATA});
	table_add_column(table, (struct column){"Too Few Samples", FROM_EXTRA,
						first_cell + CELL_ROUGH, IN_DATA});
}

void fill_metric_cells(const struct gauges *gauges, const struct event_sum *sums, struct view *view,
		       struct value *cells)
{
	scoped(buffer) struct buffer high = {0};
	scoped(buffer) struct buffer rough = {0};
	for (size_t i = 0; i < gauges->list.count; i++) {
		const struct gauge *gauge = &gauges->list.items[i];
		if (!gauge->metric->brief)
			continue;
		struct gauge_reading reading = gauge_read(gauges, gauge, sums, 0);
		struct value *own = &cells[LIST_CELLS + i];
		*own = reading.value;
		if (!reading.is_high && !reading.is_rough)
			continue;
		own->mark = reading.is_high ? '!' : '?';
		struct buffer *list = reading.is_high ? &high : &rough;
		buffer_printf(list, "%s%s", list->size ? "; " : "", gauge->metric->name);
	}
	cells[CELL_HIGH] = text_value(view_printf(view, "%s", buffer_text(&high)));
	cells[CELL_ROUGH] = text_value(view_printf(view, "%s", buffer_text(&rough)));
}

void write_metric_legend(const struct table *table, unsigned first_cell)
{
	if (!table_is_text(table) || !table->rows_written)
		return;
	vec_for_each(column, &table->columns) {
		if (column->is_shown && column->source == FROM_EXTRA &&
		    column->index >= first_cell + LIST_CELLS) {
			fputs("\n! high   ? too few samples\n", table->out);
			return;
		}
	}
}
