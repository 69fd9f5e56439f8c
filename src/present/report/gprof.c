// The call graph as gprof prints it: an entry for each function, between its callers and callees.
// Other tools parse the text, so its layout is fixed and its names are whole.
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "present/format/fit.h"
#include "present/report/columns.h"
#include "present/report/report.h"
#include "query/groups.h"

enum { CELL_ENTRY, CELL_RELATION, CELL_NAME, CELL_CHILDREN };
enum relation { CALLER, ITSELF, CALLEE };
// A longer name pushes its index to the right, rather than every line being padded to it.
enum { WIDEST_PADDED_NAME = 60, RELATIVE_INDENT = 2 };

#define SPONTANEOUS "<spontaneous>"

struct call {
	uint32_t ends[2]; // the entries of the caller and of the callee
	struct costs costs;
};

struct call_graph {
	struct report *report;
	struct rows entries;
	size_t shown; // the first so many are within the limit; the others may be named as callers
	VEC(struct call) calls;
	int index_width, name_width;
};

static void call_graph_deinit(struct call_graph *graph)
{
	vec_deinit(&graph->entries.list);
	vec_deinit(&graph->calls);
}

static struct error *prepare(struct report *report)
{
	struct query *query = &report->query;
	struct table *table = &report->table;
	grouping_need_code(&query->grouping);
	query->shape = TREE_WHOLE;
	struct grouping of_context = grouping_part(&query->grouping, false);
	add_key_columns(table, &of_context);
	const struct metric *lead = report->catalog->metrics.items;
	const struct column columns[] = {
		{"Index", FROM_CELL, CELL_ENTRY, IS_KEY},
		{"Relation", FROM_CELL, CELL_RELATION, IS_KEY},
		{"Name", FROM_CELL, CELL_NAME, IS_KEY},
		{"% @:Total", FROM_TOTAL, 0, IN_BOTH | IS_SHARE, .metric = lead},
		{"@:Self", FROM_SELF, 0, IN_BOTH, .metric = lead},
		{"@:Children", FROM_CELL, CELL_CHILDREN, IN_BOTH, .metric = lead},
	};
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		table_add_column(table, columns[i]);
	add_function_columns(table, &query->grouping, true);
	add_detail_columns(table, &query->grouping, query->modes,
			   grouping_attributes(&query->grouping, false));
	if (table_is_text(table) && table->style->column_count)
		return error_with_hint(error_usage("the text of gprof-cc has fixed columns"),
				       "leave out -column, or add '-format csv'");
	return table_choose_columns(table);
}

static void set_costs(struct row *row, struct costs costs)
{
	row->costs = costs;
	row->cells[CELL_CHILDREN] = lead_value(
		row->view->catalog, lead_weight(&costs.total) - lead_weight(&costs.self));
}

static void find_entries(struct call_graph *graph)
{
	struct report *report = graph->report;
	const struct grouping *grouping = &report->query.grouping;
	// Text has no columns for the context, so there it is part of the name.
	struct grouping naming =
		table_is_text(&report->table) ? *grouping : grouping_part(grouping, true);
	rows_of_places(&report->answers[0], true, &graph->entries);
	vec_for_each(entry, &graph->entries.list) {
		entry->cells[CELL_NAME] =
			text_value(grouping_label(&naming, entry->view, &entry->point));
		set_costs(entry, entry->costs);
	}

	table_sort(&report->table, &graph->entries, FROM_TOTAL);
	graph->shown = MIN(graph->entries.list.count, report->limit);
}

// A call of an entry that is past the limit is left out, since gprof2dot would draw that function
// with no time.
static void find_calls(struct call_graph *graph)
{
	const struct answer *answer = &graph->report->answers[0];
	scoped(groups) struct groups places = {0}, calls = {0};
	groups_of_places(answer, &places);
	groups_of_calls(answer, &places, &calls);
	scoped(map) struct map entry_of_place = {0};
	for (uint32_t i = 0; i < graph->entries.list.count; i++)
		map_put(&entry_of_place, graph->entries.list.items[i].id, i);
	vec_for_each(call, &calls.list) {
		uint32_t outer = answer->nodes.items[call->node].parent;
		uint32_t caller = map_get(&entry_of_place, places.of_node[outer]);
		uint32_t callee = map_get(&entry_of_place, places.of_node[call->node]);
		if (caller != MAP_NONE && callee < graph->shown)
			vec_push(&graph->calls, (struct call){{caller, callee}, call->costs});
	}
}

static void write_name(const struct call_graph *graph, const char *name, int indent, int width)
{
	scoped_free char *safe = text_safe(name);
	int padding = MAX(width - indent - (int)text_width(safe), 0);
	fprintf(graph->report->out, "%*s%s%*s", indent, "", safe, padding, "");
}

// `cells` are those of a line of text, from left to right.
static void write_words(const struct call_graph *graph, const char *const cells[6], int indent)
{
	fprintf(graph->report->out, "%-*s  %-16s  %-13s  %-17s  ", graph->index_width, cells[0],
		cells[1], cells[2], cells[3]);
	write_name(graph, cells[4], indent, graph->name_width);
	fprintf(graph->report->out, "  %-*s\n", graph->index_width, cells[5]);
}

// With a digit on both sides of the point, and no zeros that it can do without.
static void spell_number(char text[32], double number, int decimals)
{
	int length = snprintf(text, 32, "%.*f", decimals, number);
	while (text[length - 1] == '0' && text[length - 2] != '.')
		text[--length] = '\0';
}

static void write_text_line(const struct call_graph *graph, const struct row *row, uint32_t named,
			    enum relation relation)
{
	char index[32], share[32], self[32], children[32];
	snprintf(index, sizeof(index), "[%u]", named + 1);
	uint64_t whole = lead_weight(&graph->report->table.whole);
	spell_number(share, percent_of(lead_weight(&row->costs.total), whole), 2);
	double unit = row->view->catalog->lead->unit == UNIT_NANOSECONDS ? NS_PER_SECOND : 1;
	spell_number(self, (double)lead_weight(&row->costs.self) / unit, 3);
	spell_number(
		children,
		(double)(lead_weight(&row->costs.total) - lead_weight(&row->costs.self)) / unit, 3);
	bool own = relation == ITSELF;
	write_words(graph,
		    (const char *[]){own ? index : "", own ? share : "", self, children,
				     row->cells[CELL_NAME].text, index},
		    own ? 0 : RELATIVE_INDENT);
}

static void write_line(struct call_graph *graph, uint32_t entry, enum relation relation,
		       uint32_t named, struct costs costs)
{
	static const char *const relations[] = {"caller", "self", "callee"};
	struct row row = graph->entries.list.items[named];
	set_costs(&row, costs);
	row.cells[CELL_ENTRY] = count_value(entry + 1);
	row.cells[CELL_RELATION] = text_value(relations[relation]);
	if (table_is_text(&graph->report->table))
		write_text_line(graph, &row, named, relation);
	else
		table_write(&graph->report->table, &row);
}

// By the entry at one end, and then the hottest first.
static int compare_calls(const void *left, const void *right, void *end)
{
	const struct call *a = left, *b = right;
	size_t own = *(const size_t *)end;
	return COMPARE(a->ends[own], b->ends[own])
		       ?: COMPARE(lead_weight(&b->costs.total), lead_weight(&a->costs.total))
		       ?: COMPARE(a->ends[!own], b->ends[!own]);
}

static struct call *calls_sorted_by(const struct call_graph *graph, size_t end)
{
	struct call *sorted = xmemdup(graph->calls.items, graph->calls.count * sizeof(*sorted));
	qsort_r(sorted, graph->calls.count, sizeof(*sorted), compare_calls, &end);
	return sorted;
}

static void write_entries(struct call_graph *graph)
{
	bool is_text = table_is_text(&graph->report->table);
	scoped_free struct call *from = calls_sorted_by(graph, 0),
				*into = calls_sorted_by(graph, 1);
	size_t count = graph->calls.count, next_from = 0, next_into = 0;
	for (uint32_t entry = 0; entry < graph->shown; entry++) {
		if (is_text && (next_into == count || into[next_into].ends[1] != entry))
			write_words(graph, (const char *[]){"", "", "", "", SPONTANEOUS, ""},
				    RELATIVE_INDENT);
		for (; next_into < count && into[next_into].ends[1] == entry; next_into++)
			write_line(graph, entry, CALLER, into[next_into].ends[0],
				   into[next_into].costs);
		write_line(graph, entry, ITSELF, entry, graph->entries.list.items[entry].costs);
		for (; next_from < count && from[next_from].ends[0] == entry; next_from++)
			write_line(graph, entry, CALLEE, from[next_from].ends[1],
				   from[next_from].costs);
		// gprof2dot needs a line of spaces here, and fails on an empty one.
		if (is_text)
			write_words(graph, (const char *[]){"", "", "", "", "", ""}, 0);
	}
}

static int compare_names(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	return value_compare(a->cells[CELL_NAME], b->cells[CELL_NAME]) ?: COMPARE(a->id, b->id);
}

// The last `width` of a row of dashes.
static const char *dashes(int width)
{
	static const char row[] =
		"--------------------------------------------------------------------------------";
	return row + sizeof(row) - 1 - width;
}

static int padded_width(const struct call_graph *graph, size_t entry)
{
	scoped_free char *name = text_safe(graph->entries.list.items[entry].cells[CELL_NAME].text);
	return (int)MIN(text_width(name), WIDEST_PADDED_NAME);
}

static void write_text(struct call_graph *graph)
{
	FILE *out = graph->report->out;
	int widest = 0;
	for (size_t entry = 0; entry < graph->shown; entry++)
		widest = MAX(widest, padded_width(graph, entry));
	vec_for_each(call, &graph->calls) {
		if (call->ends[0] >= graph->shown)
			widest = MAX(widest, padded_width(graph, call->ends[0]));
	}
	int index_width = snprintf(NULL, 0, "[%zu]", graph->entries.list.count);
	graph->index_width = index_width = MAX(index_width, (int)strlen("Index"));
	graph->name_width = MAX(widest, (int)strlen(SPONTANEOUS)) + RELATIVE_INDENT;
	write_words(graph,
		    (const char *[]){"Index", "% CPU Time:Total", "CPU Time:Self",
				     "CPU Time:Children", "Name", "Index"},
		    0);
	write_words(graph,
		    (const char *[]){dashes(index_width), dashes(16), dashes(13), dashes(17),
				     dashes(graph->name_width), dashes(index_width)},
		    0);
	write_entries(graph);

	widest = MAX(widest, (int)strlen("Function"));
	fprintf(out, "\nIndex by function name\n\n%-*s  %-*s\n%s  %s\n", index_width, "Index",
		widest, "Function", dashes(index_width), dashes(widest));
	graph->entries.list.count = graph->shown;
	for (uint32_t i = 0; i < graph->entries.list.count; i++)
		graph->entries.list.items[i].id = i + 1;
	vec_sort(&graph->entries.list, compare_names);
	vec_for_each(entry, &graph->entries.list) {
		int written = fprintf(out, "[%u]", entry->id);
		fprintf(out, "%*s  ", index_width - written, "");
		write_name(graph, entry->cells[CELL_NAME].text, 0, widest);
		putc('\n', out);
	}
}

static struct error *write_graph(struct report *report)
{
	scoped(call_graph) struct call_graph graph = {report};
	find_entries(&graph);
	find_calls(&graph);
	if (table_is_text(&report->table)) {
		write_text(&graph);
		return NULL;
	}
	table_begin(&report->table);
	write_entries(&graph);
	table_end(&report->table);
	return NULL;
}

const struct report_type gprof_report = {
	.name = "gprof-cc",
	.help = "Each function between its callers and callees, as gprof2dot reads it",
	.terminal_limit = SIZE_MAX,
	prepare,
	write_graph,
	.shape = SHAPE_CALL_GRAPH,
	.is_of_time = true,
	.has_fixed_layout = true};
