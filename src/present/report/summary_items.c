// Writes the summary's items, for people or for scripts.
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "present/format/fit.h"
#include "present/report/summary.h"

enum { INDENT = 2, VALUE_COLUMN = 30, WIDEST_VALUE = 1000 };

static void write_text_item(const struct report *report, unsigned level, const char *name,
			    const char *value)
{
	const struct table_style *style = report->table.style;
	scoped_free char *safe = text_safe(name);
	if (!level && !*value) {
		putc('\n', report->out);
		write_heading(report->out, safe, style->colour);
		return;
	}
	scoped(buffer) struct buffer start = {0};
	buffer_printf(&start, "%*s", (int)level * INDENT, "");
	append_abbreviated(&start, safe, style->width ? MAX(style->width / 2, 24) : SIZE_MAX);
	buffer_printf(&start, ": ");
	size_t used = text_width(buffer_text(&start)), column = MAX(used, VALUE_COLUMN);
	fprintf(report->out, "%s%*s", buffer_text(&start), (int)(column - used), "");
	scoped(buffer) struct buffer cut = {0};
	append_cut(&cut, value, style->width ? WIDEST_VALUE : SIZE_MAX);
	write_wrapped(report->out, buffer_text(&cut), column, style->width);
}

void add_item(struct report *report, unsigned level, const char *name, struct value value)
{
	if (!table_is_text(&report->table)) {
		table_write(&report->table,
			    &(struct row){.cells = {count_value(level), text_value(name), value}});
		return;
	}
	scoped(buffer) struct buffer text = {0};
	append_for_people(&text, value);
	if (text.size || !level)
		write_text_item(report, level, name, buffer_text(&text));
}

void add_item_as(struct report *report, unsigned level, const char *name, struct value value,
		 const char *format, ...)
{
	va_list args;
	va_start(args, format);
	scoped_free char *for_people = xvasprintf(format, args);
	va_end(args);
	add_item(report, level, name,
		 table_is_text(&report->table) ? text_value(for_people) : value);
}

void add_heading(struct report *report, const char *name)
{
	add_item(report, 0, name, (struct value){0});
}

void add_mishap(struct report *report, const char *name, uint64_t count)
{
	if (count || !table_is_text(&report->table))
		add_item(report, 1, name, count_value(count));
}

void add_info(struct report *report, const char *name, const char *key)
{
	add_item(report, 1, name, text_value(profile_info(report->inputs->profile, key)));
}

struct error *add_sections(struct report *report, enum summary_place place)
{
	for_each_presentation(analysis)
		TRY(analysis->summary[place] ? analysis->summary[place](report) : NULL);
	return NULL;
}

void breakdown_deinit(struct breakdown *breakdown)
{
	answer_deinit(&breakdown->answer);
	vec_deinit(&breakdown->rows.list);
}

struct error *break_down(const struct report *report, const struct dimension *by,
			 struct breakdown *breakdown)
{
	struct query query = query_beside(report);
	query.with_companions = by->label;
	grouping_add(&query.grouping, by);
	TRY(query_run(report->catalog, &query, &breakdown->answer));
	rows_of_places(&breakdown->answer, false, &breakdown->rows);
	table_sort(&(struct table){.heat = catalog_ranking(report->catalog, &query.grouping)},
		   &breakdown->rows, FROM_SELF);
	return NULL;
}

size_t listed(const struct report *report, size_t count, size_t most_in_text)
{
	return table_is_text(&report->table) ? MIN(count, most_in_text) : count;
}

void add_unlisted(struct report *report, size_t count, const char *options)
{
	scoped_free char *name = xasprintf("%zu more", count);
	if (count)
		add_item_as(report, 1, name, (struct value){0}, "see '%s'", options);
}

static void add_row_as_items(struct report *report, const struct table *table,
			     const struct row *row)
{
	const struct column *key = table->columns.items, *lead = key + 1;
	while (lead < &vec_last(&table->columns) &&
	       table_cell(table, lead, row).type != VALUE_IS_NS)
		lead++;
	add_item(report, 1, dimension_label(key->dimension, row->view, &row->point),
		 table_cell(table, lead, row));
	vec_for_each(column, &table->columns) {
		// A script that looks for the run's own total of a metric must find only that.
		if (column->is_shown && column != key && column != lead &&
		    column->source != FROM_SELF)
			add_item(report, 2, column->header, table_cell(table, column, row));
	}
}

struct error *add_table(struct report *report, struct table *table, const struct rows *rows)
{
	TRY(table_choose_columns(table));
	if (table_is_text(table)) {
		table_write_all(table, rows, SIZE_MAX);
		return NULL;
	}
	vec_for_each(row, &rows->list)
		add_row_as_items(report, table, row);
	return NULL;
}
