#include "present/report/report.h"

#include "base/cleanup.h"
#include "base/lack.h"
#include "base/macros.h"
#include "base/text.h"
#include "present/format/fit.h"
#include "present/report/advice.h"
#include "present/report/analysis.h"
#include "query/groups.h"

#include <errno.h>

const struct report_type *report_type_at(size_t index)
{
	static const struct report_type *const of_any_stream[] = {
		&summary_report, &hotspots_report, &top_down_report, &callstacks_report,
		&gprof_report};
	if (index < COUNT_OF(of_any_stream))
		return of_any_stream[index];
	index -= COUNT_OF(of_any_stream);
	for_each_presentation(analysis) {
		for (size_t i = 0; analysis->reports && analysis->reports[i]; i++) {
			if (!index--)
				return analysis->reports[i];
		}
	}
	return NULL;
}

static const struct lack lacking_reports[] = {
	{"exec-query", "query language", "use '-report hotspots' with -group-by and -column"},
	{"timeline", "report of that name",
	 "-gui draws the timeline, and '-export perfetto' writes it to a file"},
	{"affinity", "record of affinity", "use '-report hotspots -group-by thread,cpuid'"},
	{"bottom-up", "report of that name",
	 "'-report callstacks' gives each hot function's callers"},
};

struct error *report_type_find(const char *name, const struct report_type **type)
{
	scoped_vec VEC(const char *) names = {0};
	while ((*type = report_type_at(names.count))) {
		if (names_equal(name, (*type)->name))
			return NULL;
		vec_push(&names, (*type)->name);
	}
	TRY(refuse_lacking("report", name, lacking_reports, COUNT_OF(lacking_reports)));
	return error_unknown_name("report", name, names.items, names.count);
}

void report_deinit(struct report *report)
{
	table_deinit(&report->table);
	for (size_t i = 0; i < MOST_COMPARED; i++)
		answer_deinit(&report->answers[i]);
}

static struct error *choose_variant(const struct report_options *options,
				    const struct report_type **type)
{
	bool compares = options->input_count > 1;
	const char *name = options->type->name;
	*type = options->type;
	if (compares && options->function)
		return error_with_hint(error_usage("-source-object shows one result"),
				       "compare the function's lines with '-group-by source-line "
				       "-filter function=NAME'");
	const struct grouping *grouping = &options->query.grouping;
	bool by_address = grouping_has(grouping, DIMENSION_ADDRESS) ||
			  grouping_has(grouping, DIMENSION_BLOCK);
	if (compares)
		*type = (*type)->comparison_variant;
	else if (options->function)
		*type = by_address ? (*type)->assembly_variant : (*type)->source_variant;
	if (!*type)
		return error_with_hint(
			error_usage("the %s report cannot %s", name,
				    compares ? "compare results" : "show a -source-object"),
			"use '-report hotspots'");
	return NULL;
}

struct error *report_prepare(struct report *report, const struct report_options *options,
			     const struct report_input *inputs)
{
	*report =
		(struct report){options, .query = options->query, .catalog = options->catalogs[0],
				.table = {&options->style, options->catalogs[0]}, .inputs = inputs};
	for (size_t i = 0; inputs && i < options->input_count; i++)
		report->table.unmet |=
			(profile_info(inputs[i].profile, INFO_COUNTS_CALLS) ? 0 : NEEDS_COUNTS) |
			(inputs[i].profile->ranks.count ? 0 : NEEDS_RANKS);
	TRY(choose_variant(options, &report->type));
	bool fits_screen = options->is_on_terminal && table_is_text(&report->table);
	report->limit = options->limit ?: (fits_screen ? report->type->terminal_limit : SIZE_MAX);
	report->query.modes.spell_overloads =
		table_is_text(&report->table) && options->input_count == 1;
	return report->type->prepare(report);
}

struct error *report_flush(FILE *out)
{
	if (fflush(out) || ferror(out))
		return error_from_errno(errno ?: EIO, "cannot write the output");
	return NULL;
}

struct error *report_write(struct report *report, FILE *out)
{
	const struct report_options *options = report->options;
	report->out = report->table.out = out;
	for (size_t i = 0; i < options->input_count; i++)
		TRY(query_run(options->catalogs[i], &report->query, &report->answers[i]));
	report->table.whole = report->answers[0].total;
	TRY(report->type->write(report));
	// Warnings come last, where they stay in view.
	TRY(report_flush(out));
	for (size_t i = 0; i < options->input_count; i++)
		TRY(advise(options, &report->inputs[i], &report->answers[i]));
	return NULL;
}

const char *stack_label(struct report *report, uint32_t node)
{
	struct answer *answer = &report->answers[0];
	struct grouping of_code = grouping_part(&report->query.grouping, true);
	struct point point = answer_point(answer, node);
	const char *label = grouping_label(&of_code, &answer->view, &point);
	unsigned repeats = answer->nodes.items[node].repeats;
	if (repeats == 1 || !grouping_has(&of_code, DIMENSION_FUNCTION))
		return label;
	return view_printf(&answer->view, "%s (%u deep)", label, repeats);
}

struct row row_of_node(struct answer *answer, uint32_t node)
{
	return (struct row){&answer->view, answer_point(answer, node), .id = node,
			    .costs = answer->nodes.items[node].costs};
}

void rows_of_places(struct answer *answer, bool callers, struct rows *rows)
{
	scoped(groups) struct groups places = {0};
	groups_of_places(answer, &places);
	vec_for_each(place, &places.list) {
		struct row row = row_of_node(answer, place->node);
		row.id = (uint32_t)(place - places.list.items);
		row.costs = place->costs;
		if (callers || has_weight(&row.costs.self))
			vec_push(&rows->list, row);
	}
}

void report_write_rows(struct report *report, struct rows *rows)
{
	table_sort(&report->table, rows, FROM_SELF);
	report_write_sorted_rows(report, rows);
}

void report_write_sorted_rows(struct report *report, const struct rows *rows)
{
	table_sum_columns(&report->table, rows);
	table_write_all(&report->table, rows, report->limit);
	report_note_omitted(report, rows->list.count - report->table.rows_written, "rows");
}

void report_note_omitted(const struct report *report, size_t count, const char *what)
{
	if (!count || report->options->limit || !table_is_text(&report->table))
		return;
	scoped_free char *note =
		xasprintf("... %s not shown: %zu; -limit N shows more", what, count);
	write_wrapped(report->out, note, 0, report->table.style->width);
}
