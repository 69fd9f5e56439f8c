// The hotspots of two results side by side, matched by name, since code moves between builds.
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "present/format/fit.h"
#include "present/report/columns.h"
#include "present/report/moves.h"
#include "present/report/report.h"

// Each figure has three of a row's extra cells: first the calls, and then each major metric.
enum { OF_FIRST, OF_SECOND, OF_DIFFERENCE, SIDES };
enum { CELL_NOISE, CELL_OLD_NAME };

// What one result has for a row.
struct side {
	struct amounts amounts;
	uint64_t calls;
	bool has_calls, has_uncounted;
};

struct pair {
	struct side of_result[MOST_COMPARED];
	bool is_in_doubt; // its partner may be in another row
};

struct matching {
	struct moves moves;
	struct intern_pool numbers;
	struct rows rows[MOST_COMPARED];
	VEC(struct pair) pairs;
};

static void matching_deinit(struct matching *matching)
{
	moves_deinit(&matching->moves);
	intern_pool_deinit(&matching->numbers);
	for (size_t result = 0; result < MOST_COMPARED; result++)
		vec_deinit(&matching->rows[result].list);
	vec_deinit(&matching->pairs);
}

// The metric may be the one after the last.
static unsigned first_cell_of(const struct catalog *catalog, const struct metric *metric)
{
	unsigned cell = SIDES;
	for (const struct metric *before = catalog->metrics.items; before < metric; before++)
		cell += metric_is_major(before) ? SIDES : 0;
	return cell;
}

// `like` is the first of its three columns, with its name for a header. In text they are "WORD 1",
// "WORD 2" and `difference`.
static void add_figure(struct table *table, struct column like, const char *word,
		       const char *difference)
{
	static const char *const whose[SIDES] = {"Result 1", "Result 2", "Difference"};
	for (unsigned side = 0; side < SIDES; side++) {
		scoped_free char *header = xasprintf("%s:%s", whose[side], like.header);
		scoped_free char *name = xasprintf("%s:Self", header);
		scoped_free char *brief = side == OF_DIFFERENCE
						  ? xstrdup(difference)
						  : xasprintf("%s %u", word, side + 1);
		unsigned flags =
			IN_BOTH | like.flags | (side == OF_DIFFERENCE ? IS_DIFFERENCE : ADDS_UP);
		table_add_column(table, (struct column){table_is_text(table) ? brief : header,
							FROM_EXTRA, like.index + side, flags, name,
							.cure = like.cure});
	}
}

// NULL if both results add the metric up in the same quantity and unit.
static const char *cure_of_comparison(const struct metric *first, const struct metric *second)
{
	if (first->cure || (second && second->cure))
		return first->cure ?: second->cure;
	bool is_alike = second && second->terms.added == first->terms.added &&
			metric_unit(second) == metric_unit(first);
	return is_alike ? NULL : SAME_OPTIONS;
}

static void add_companions(struct report *report)
{
	const struct catalog *first = report->catalog;
	const struct catalog *second = report->inputs ? report->options->catalogs[1] : first;
	vec_for_each(metric, &first->metrics) {
		if (metric == first->metrics.items || !metric_is_major(metric))
			continue;
		const char *cure = cure_of_comparison(metric, catalog_metric(second, metric->name));
		scoped_free char *word = xstrndup(metric->brief, strcspn(metric->brief, " "));
		scoped_free char *difference = xasprintf("%s Difference", word);
		add_figure(&report->table,
			   (struct column){metric->name, .index = first_cell_of(first, metric),
					   .cure = cure},
			   word, difference);
		report->query.with_companions |= !cure;
	}
}

static struct error *prepare(struct report *report)
{
	struct query *query = &report->query;
	struct table *table = &report->table;
	if (report->inputs &&
	    report->catalog->lead->unit != report->options->catalogs[1]->lead->unit)
		return error_with_hint(error_usage("the results measure %s in different units",
						   report->catalog->lead->name),
				       "collect with " SAME_OPTIONS);
	if (!query->grouping.count)
		grouping_need_code(&query->grouping);
	query->by_name = true;
	add_key_columns(table, &query->grouping);
	add_figure(table, (struct column){report->catalog->lead->sum, .index = SIDES}, "Result",
		   "Difference");
	table_add_column(table, (struct column){"Within Noise", FROM_CELL, CELL_NOISE, IN_BOTH});
	add_companions(report);
	if (grouping_has(&query->grouping, DIMENSION_FUNCTION)) {
		add_figure(table, (struct column){"Call Count", .flags = NEEDS_COUNTS}, "Calls",
			   "Call Difference");
		query->with_called = !(table->unmet & NEEDS_COUNTS);
	}
	table->heat = catalog_ranking(report->catalog, &query->grouping);
	// These differ between the results, and so describe no row.
	add_detail_columns(table, &query->grouping, query->modes,
			   ATTRIBUTE_BIT(ATTRIBUTE_START_ADDRESS) | ATTRIBUTE_BIT(ATTRIBUTE_PID) |
				   ATTRIBUTE_BIT(ATTRIBUTE_TID) |
				   ATTRIBUTE_BIT(ATTRIBUTE_NOT_COUNTED));
	table_add_column(table,
			 (struct column){"Name in Result 1", FROM_CELL, CELL_OLD_NAME, IN_TEXT});
	return table_choose_columns(table);
}

static void fill_in_metric(struct value *cells, const struct metric *metric,
			   const struct amounts *first, const struct amounts *second)
{
	uint64_t before = terms_amount(metric->terms, first),
		 after = terms_amount(metric->terms, second);
	cells[OF_FIRST] = value_in(metric_unit(metric), before);
	cells[OF_SECOND] = value_in(metric_unit(metric), after);
	cells[OF_DIFFERENCE] = change_in(metric_unit(metric), (double)before - (double)after);
}

static struct value calls_of(const struct side *side)
{
	return side->has_calls && !side->has_uncounted ? count_value(side->calls)
						       : (struct value){0};
}

static void fill_in_calls(struct value *cells, const struct side *first, const struct side *second)
{
	cells[OF_FIRST] = calls_of(first);
	cells[OF_SECOND] = calls_of(second);
	if (cells[OF_FIRST].type && cells[OF_SECOND].type)
		cells[OF_DIFFERENCE] =
			change_in(UNIT_OCCURRENCES, (double)first->calls - (double)second->calls);
}

static void fill_in(const struct catalog *catalog, struct row *row, const struct pair *pair,
		    struct value *cells)
{
	const struct amounts *first = &pair->of_result[0].amounts,
			     *second = &pair->of_result[1].amounts;
	// The larger of each ranks the row.
	for (size_t i = 0; i < QUANTITIES; i++)
		row->costs.self.of[i] = MAX(first->of[i], second->of[i]);
	row->costs.total = row->costs.self;
	row->extra_cells = cells;
	vec_for_each(metric, &catalog->metrics) {
		if (metric_is_major(metric))
			fill_in_metric(cells + first_cell_of(catalog, metric), metric, first,
				       second);
	}
	fill_in_calls(cells, &pair->of_result[0], &pair->of_result[1]);
	row->cells[CELL_NOISE] = text_value(!differ_beyond_noise(first, second) ? "yes"
					    : pair->is_in_doubt			? NULL
										: "no");
}

// Functions of one name share a row, and so their counts are added up.
static void add_calls(struct report *report, size_t result, struct matching *matching)
{
	const struct query *query = &report->query;
	struct view *view = &report->answers[result].view;
	vec_for_each(calls, &view->calls) {
		struct point point = {calls->entry, {calls->thread}};
		uint32_t id = moves_number(&matching->moves, &query->grouping, result, view, &point,
					   &matching->numbers);
		if (id >= matching->pairs.count ||
		    !filters_pass(&query->filters, ON_CODE, view, &point))
			continue;
		struct side *side = &matching->pairs.items[id].of_result[result];
		side->calls += calls->count;
		side->has_calls = true;
		side->has_uncounted |= calls->why_not != NULL;
	}
}

static void find_rows(struct report *report, size_t result, struct rows *kept)
{
	scoped_vec struct rows rows = {0};
	rows_of_places(&report->answers[result], true, &rows);
	vec_for_each(row, &rows.list) {
		if (major_weight(&row->costs.self) ||
		    (report->query.with_called && calls_at(row->view, &row->point)))
			vec_push(&kept->list, *row);
	}
}

static void add_row(const struct grouping *grouping, struct matching *matching, size_t result,
		    struct row row, struct rows *matched)
{
	row.id = moves_number(&matching->moves, grouping, result, row.view, &row.point,
			      &matching->numbers);
	if (row.id >= matched->list.count) {
		vec_push(&matched->list, row);
		vec_push(&matching->pairs,
			 (struct pair){.is_in_doubt = moves_leave_doubt(&matching->moves, grouping,
									result, &row)});
	} else {
		struct row *later = &matched->list.items[row.id];
		const char *name = grouping_label(grouping, row.view, &row.point);
		if (strcmp(name, grouping_label(grouping, later->view, &later->point)) != 0)
			later->cells[CELL_OLD_NAME] = text_value(name);
	}
	amounts_add(&matching->pairs.items[row.id].of_result[result].amounts, &row.costs.self);
}

// A row is described by the later result that has it. Returns the rows' extra cells.
static struct value *match_rows(struct report *report, struct rows *matched)
{
	const struct grouping *grouping = &report->query.grouping;
	scoped(matching) struct matching matching = {0};
	for (size_t result = 0; result < MOST_COMPARED; result++)
		find_rows(report, result, &matching.rows[result]);
	moves_find(&matching.moves, grouping, report->inputs, matching.rows);
	for (size_t result = MOST_COMPARED; result-- > 0;) {
		vec_for_each(row, &matching.rows[result].list)
			add_row(grouping, &matching, result, *row, matched);
	}
	for (size_t result = 0; result < MOST_COMPARED; result++)
		add_calls(report, result, &matching);
	const struct catalog *catalog = report->catalog;
	size_t width = first_cell_of(catalog, catalog->metrics.items + catalog->metrics.count);
	struct value *cells = xcalloc(matched->list.count * width, sizeof(*cells));
	vec_for_each(row, &matched->list)
		fill_in(catalog, row, &matching.pairs.items[row->id], cells + row->id * width);
	return cells;
}

static void write_legend(const struct report *report)
{
	const struct catalog *catalog = report->catalog;
	const char *measure = leads_with_cpu_time(catalog) ? "CPU time" : catalog->lead->brief;
	size_t width = report->table.style->width;
	for (size_t i = 0; i < MOST_COMPARED; i++) {
		scoped(buffer) struct buffer line = {0};
		buffer_printf(&line, "Result %zu: %s, %s ", i + 1, report->inputs[i].path, measure);
		append_for_people(&line,
				  lead_value(catalog, lead_weight(&report->answers[i].total)));
		scoped_free char *safe = text_safe(buffer_text(&line));
		write_wrapped(report->out, safe, 0, width);
	}
	write_wrapped(report->out,
		      catalog->lead->unit != UNIT_NANOSECONDS
			      ? "The difference is 1 minus 2: above zero, result 2 has fewer."
			      : "The difference is 1 minus 2: above zero, result 2 is faster.",
		      0, width);
	putc('\n', report->out);
}

// It is the last column, and most comparisons have no use for it.
static void hide_unused_old_names(struct table *table, const struct rows *rows)
{
	bool is_used = table->style->column_count;
	vec_for_each(row, &rows->list)
		is_used |= row->cells[CELL_OLD_NAME].type != VALUE_IS_UNKNOWN;
	vec_last(&table->columns).is_shown &= is_used;
}

static struct error *write_comparison(struct report *report)
{
	scoped_vec struct rows rows = {0};
	scoped_free struct value *cells = match_rows(report, &rows);
	hide_unused_old_names(&report->table, &rows);
	if (table_is_text(&report->table))
		write_legend(report);
	report_write_rows(report, &rows);
	return NULL;
}

const struct report_type comparison_report = {.terminal_limit = 40, prepare, write_comparison};
