#include "present/report/listing.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "present/format/fit.h"
#include "present/report/columns.h"

#include <inttypes.h>

void listing_prepare(struct report *report, enum dimension_id position)
{
	struct query *query = &report->query;
	query->grouping = grouping_part(&query->grouping, false);
	add_key_columns(&report->table, &query->grouping);
	if (position == DIMENSION_SOURCE_LINE)
		grouping_add(&query->grouping, &dimensions[DIMENSION_FUNCTION]);
	grouping_add(&query->grouping, &dimensions[position]);
	query->modes.loops = LOOPS_HIDDEN;
	query->shape = TREE_COMPACT;
	query->with_companions = report->table.hides_zeros = true;
}

struct error *listing_finish_columns(struct report *report)
{
	static const enum attribute_id details[] = {ATTRIBUTE_FUNCTION, ATTRIBUTE_MODULE,
						    ATTRIBUTE_SOURCE_FILE};
	struct table *table = &report->table;
	add_self_columns(table, false);
	add_total_columns(table, IN_BOTH, false);
	for (size_t i = 0; i < COUNT_OF(details); i++)
		table_add_column(table, (struct column){attribute_header(details[i], NULL),
							FROM_ATTRIBUTE, details[i], IN_DATA});
	return table_choose_columns(table);
}

static struct error *explain_absence(struct report *report)
{
	const struct report_options *options = report->options;
	struct error *err = error_new("no samples in %s fell in or under the function '%s'",
				      report->inputs->path, options->function);
	struct suggestion suggestion = {.typed = options->function};
	vec_for_each(function, &report->inputs->profile->functions) {
		if (function_is_called(report->inputs->profile, function, options->function))
			return error_with_hint(err, "the filters or modes hide it: leave them out");
		suggestion_offer(&suggestion, function->name);
	}
	if (suggestion.nearest)
		return error_with_hint(err, "did you mean '%s'?", suggestion.nearest);
	return error_with_hint(err, "'-report hotspots -format csv' gives the names in full");
}

struct row listing_idle_row(const struct row *like)
{
	return (struct row){like->view, like->point};
}

void listing_add_place(struct row *row, uint32_t source_file, uint32_t line)
{
	scoped_free char *place = xasprintf("(%" PRIu32 ":%" PRIu32 ")", source_file, line);
	const char *known = row->places ?: "";
	if (line && !strstr(known, place))
		row->places = view_printf(row->view, "%s%s", known, place);
}

static int compare_sections(const struct listing_kind *kind, const struct row *a,
			    const struct row *b)
{
	return memcmp(&a->point.origin, &b->point.origin, sizeof(a->point.origin))
		       ?: kind->compare_sections(a, b);
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct listing_kind *kind = context;
	return compare_sections(kind, a, b) ?: COMPARE(kind->position(a), kind->position(b));
}

struct error *listing_write(struct report *report, const struct listing_kind *kind)
{
	const char *name = report->options->function;
	scoped_vec struct rows rows = {0};
	rows_of_places(&report->answers[0], true, &rows);
	bool is_wanted = false;
	vec_for_each(row, &rows.list)
		is_wanted |= kind->is_in_function(row, name);
	if (!is_wanted)
		return explain_absence(report);

	struct row *all = rows.list.items;
	qsort_r(all, rows.list.count, sizeof(*all), compare_rows, (void *)kind);
	table_begin(&report->table);
	for (size_t first = 0, end = 0; first < rows.list.count; first = end) {
		is_wanted = false;
		for (; end < rows.list.count && !compare_sections(kind, &all[first], &all[end]);
		     end++)
			is_wanted |= kind->is_in_function(&all[end], name);
		if (is_wanted)
			TRY(kind->write_section(report, all + first, end - first, kind->context));
	}
	if (!table_is_text(&report->table))
		table_end(&report->table);
	return NULL;
}

// In text, each section is a table of its own.
void listing_write_lines(struct report *report, const char *title, struct rows *rows)
{
	struct table *table = &report->table;
	for (uint32_t i = 0; i < rows->list.count; i++)
		rows->list.items[i].id = i;
	if (table->style->sort_key_count)
		table_sort(table, rows, FROM_SELF);
	if (!table_is_text(table)) {
		for (size_t i = 0; i < MIN(rows->list.count, report->limit); i++)
			table_write(table, &rows->list.items[i]);
		return;
	}
	scoped_free char *safe = text_safe(title);
	if (table->rows_written)
		putc('\n', report->out);
	write_wrapped(report->out, safe, 0, table->style->width);
	table_write_all(table, rows, report->limit);
}
