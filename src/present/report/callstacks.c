// Each hot function, then each of its stacks from the nearest caller out. As in VTune, a stack's
// first row carries its time and the others 0, which is how a script sees where one begins.
#include "base/cleanup.h"
#include "base/macros.h"
#include "present/report/columns.h"
#include "present/report/report.h"
#include "query/groups.h"

// Stacks share no rows, so without a bound a recursion's would grow with the square of its depth.
enum { MOST_CALLERS_IN_TEXT = 64 };

static struct error *prepare(struct report *report)
{
	struct query *query = &report->query;
	struct table *table = &report->table;
	grouping_need_code(&query->grouping);
	query->shape = table_is_text(table) ? TREE_COMPACT : TREE_WHOLE;
	query->with_companions = table->hides_zeros = true;
	table->heat = MAJOR_TERMS;
	add_key_columns(table, &query->grouping);
	table_add_column(table, (struct column){"Function Stack", FROM_CELL, 0, IS_KEY});
	add_self_columns(table, false);
	// Of the lead's parts, this report shows only those that are asked for.
	vec_for_each(column, &table->columns) {
		if (column->source == FROM_SELF && column->metric->role >= METRIC_IS_PART)
			column->flags &= ~IN_DATA;
	}
	add_function_columns(table, &query->grouping, true);
	add_detail_columns(table, &query->grouping, query->modes, 0);
	return table_choose_columns(table);
}

// A node with time of its own, which ends one stack.
struct leaf {
	uint32_t place, node;
};

struct leaves {
	VEC(struct leaf) list; // by place
};

static int compare_leaves(const void *left, const void *right)
{
	const struct leaf *a = left, *b = right;
	return COMPARE(a->place, b->place) ?: COMPARE(a->node, b->node);
}

static void find_leaves(const struct answer *answer, struct leaves *leaves)
{
	scoped(groups) struct groups places = {0};
	groups_of_places(answer, &places);
	for (uint32_t node = 0; node < answer->nodes.count; node++) {
		const struct amounts *own = &answer->nodes.items[node].costs.self;
		if (has_weight(own))
			vec_push(&leaves->list, (struct leaf){places.of_node[node], node});
	}
	vec_sort(&leaves->list, compare_leaves);
}

// Text shows a recursion as one node, whose outer frames are callers too.
static uint32_t nearest_caller(const struct report *report, uint32_t leaf)
{
	const struct node *node = &report->answers[0].nodes.items[leaf];
	bool calls_itself =
		node->repeats > 1 && grouping_has(&report->query.grouping, DIMENSION_FUNCTION);
	return calls_itself ? leaf : node->parent;
}

// Each stack is ranked by its first row, whose id is the stack's leaf.
static void sort_stacks(struct report *report, const struct leaf *leaves, size_t count,
			struct rows *stacks)
{
	struct answer *answer = &report->answers[0];
	unsigned keys = grouping_attributes(&report->query.grouping, false);
	stacks->list.count = 0;
	for (const struct leaf *leaf = leaves; leaf < leaves + count; leaf++) {
		uint32_t caller = nearest_caller(report, leaf->node);
		struct row row = row_of_node(answer, caller);
		row.id = leaf->node;
		row.costs = (struct costs){answer->nodes.items[leaf->node].costs.self};
		row.cells[0] = text_value(stack_label(report, caller));
		row.blank = keys;
		vec_push(&stacks->list, row);
	}
	table_sort(&report->table, stacks, FROM_SELF);
}

static void write_stack(struct report *report, uint32_t leaf)
{
	struct answer *answer = &report->answers[0];
	const struct node *nodes = answer->nodes.items;
	bool is_text = table_is_text(&report->table);
	struct grouping of_code = grouping_part(&report->query.grouping, true);
	unsigned keys = grouping_attributes(&of_code, false);
	unsigned blank = is_text ? keys | ~grouping_attributes(&of_code, true) : keys;
	struct costs costs = {nodes[leaf].costs.self};
	size_t count = 0;
	for (uint32_t node = nearest_caller(report, leaf); nodes[node].parent != NO_INDEX;
	     node = nodes[node].parent) {
		struct row row = row_of_node(answer, node);
		bool is_cut = is_text && count == MOST_CALLERS_IN_TEXT;
		row.costs = count++ ? (struct costs){0} : costs;
		row.blank = is_cut ? ~0U : blank;
		row.cells[0] = text_value(is_cut ? "... (CSV has every caller)"
						 : stack_label(report, node));
		table_write(&report->table, &row);
		if (is_cut)
			return;
	}
}

static struct error *write_callstacks(struct report *report)
{
	struct answer *answer = &report->answers[0];
	scoped_vec struct rows hot = {0}, stacks = {0};
	scoped_vec struct leaves leaves = {0};
	rows_of_places(answer, false, &hot);
	find_leaves(answer, &leaves);
	table_begin(&report->table);
	table_sort(&report->table, &hot, FROM_SELF);

	size_t stacks_written = 0;
	for (size_t i = 0; i < MIN(hot.list.count, report->limit); i++) {
		const struct row *row = &hot.list.items[i];
		table_write(&report->table, row);
		size_t first = row->id ? vec_count_at_most(&leaves.list, place, row->id - 1) : 0;
		size_t count = vec_count_at_most(&leaves.list, place, row->id) - first;
		sort_stacks(report, leaves.list.items + first, count, &stacks);
		for (size_t j = 0;
		     j < MIN(stacks.list.count, report->limit) && !ferror(report->out); j++) {
			write_stack(report, stacks.list.items[j].id);
			stacks_written++;
		}
	}
	table_end(&report->table);
	report_note_omitted(report, leaves.list.count - stacks_written,
			    report->table.style->sort_key_count ? "stacks" : "cooler stacks");
	return NULL;
}

const struct report_type callstacks_report = {
	.name = "callstacks",
	.help = "Each hot function with the stacks that led to it",
	.terminal_limit = 3,
	prepare,
	write_callstacks,
	.shape = SHAPE_STACKS};
