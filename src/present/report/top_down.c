// The call tree from its root, one tree for each context.
#include "base/cleanup.h"
#include "present/report/columns.h"
#include "present/report/report.h"

static struct error *prepare(struct report *report)
{
	struct query *query = &report->query;
	struct table *table = &report->table;
	grouping_need_code(&query->grouping);
	query->shape = table_is_text(table) ? TREE_COMPACT : TREE_WHOLE;

	struct grouping of_context = grouping_part(&query->grouping, false);
	query->with_companions = table->hides_zeros = true;
	table->heat = MAJOR_TERMS;
	add_key_columns(table, &of_context);
	table_add_column(table, (struct column){"Function Stack", FROM_CELL, 0, IS_KEY | IS_TREE});
	vec_for_each(metric, &report->catalog->metrics) {
		unsigned flags =
			metric_formats(metric) | (metric->role == METRIC_IS_COUNT ? 0 : IS_SHARE);
		if (metric->role != METRIC_IS_SUM || metric->stream->flags & STREAM_LACKS_STACKS)
			flags &= ~IN_TEXT;
		table_add_column(
			table, (struct column){"@:Total", FROM_TOTAL, 0, flags, .metric = metric});
	}
	add_self_columns(table, true);
	add_function_columns(table, &query->grouping, true);
	add_detail_columns(table, &query->grouping, query->modes,
			   grouping_attributes(&query->grouping, false) &
				   ATTRIBUTE_BIT(ATTRIBUTE_FUNCTION));
	return table_choose_columns(table);
}

static struct row tree_row(struct report *report, uint32_t node, uint32_t depth)
{
	const struct grouping *grouping = &report->query.grouping;
	struct grouping of_code = grouping_part(grouping, true);
	struct row row = row_of_node(&report->answers[0], node);
	row.depth = depth;
	row.cells[0] = text_value(depth ? stack_label(report, node) : "Total");
	if (!depth)
		row.blank = grouping_attributes(&of_code, true);
	else if (table_is_text(&report->table))
		row.blank = ~grouping_attributes(&of_code, true);
	return row;
}

// Text has no column for a stream without stacks, unless one was asked for.
static bool has_nothing_to_show(const struct report *report, const struct node *node)
{
	const struct amounts *total = &node->costs.total;
	if (!table_is_text(&report->table) || typed_column_count(report->table.style) ||
	    major_weight(total) || node->parent == NO_INDEX)
		return false;
	vec_for_each(summed, &report->catalog->summed) {
		if (total->of[summed->sum] && summed->stream->flags & STREAM_LACKS_STACKS)
			return true;
	}
	return false;
}

// The first `limit` of all rows in the order of the table. A tree may have millions, so only a
// few more than that are held at a time.
static void find_first_rows(struct report *report, struct rows *first)
{
	const struct answer *answer = &report->answers[0];
	size_t limit = report->limit;
	for (uint32_t node = 0; node < answer->nodes.count; node++) {
		struct row row =
			tree_row(report, node, answer->nodes.items[node].parent != NO_INDEX);
		if (node < 2 * limit ||
		    table_compare(&report->table, &row, &first->list.items[limit - 1], FROM_TOTAL) <
			    0)
			vec_push(&first->list, row);
		if (first->list.count == 2 * limit || node + 1 == answer->nodes.count) {
			table_sort(&report->table, first, FROM_TOTAL);
			first->list.count = limit;
		}
	}
}

// The first rows stay, with the callers that lead to them. By total time those are among the first
// themselves, since a caller is at least as hot as its callee and comes before it.
static bool *find_omitted(struct report *report)
{
	const struct answer *answer = &report->answers[0];
	bool *is_omitted = xcalloc(answer->nodes.count, sizeof(*is_omitted));
	if (report->limit >= answer->nodes.count)
		return is_omitted;
	memset(is_omitted, true, answer->nodes.count);
	scoped_vec struct rows first = {0};
	find_first_rows(report, &first);
	vec_for_each(row, &first.list) {
		for (uint32_t node = row->id; node != NO_INDEX && is_omitted[node];
		     node = answer->nodes.items[node].parent)
			is_omitted[node] = false;
	}
	return is_omitted;
}

// Leaves the first sibling in order on top of the rows still to write.
static void push_siblings(struct report *report, uint32_t first, uint32_t depth,
			  const bool *is_omitted, struct rows *waiting)
{
	const struct node *nodes = report->answers[0].nodes.items;
	scoped_vec struct rows siblings = {0};
	for (uint32_t node = first; node != NO_INDEX; node = nodes[node].next_sibling) {
		if (!is_omitted[node])
			vec_push(&siblings.list, tree_row(report, node, depth));
	}
	table_sort(&report->table, &siblings, FROM_TOTAL);
	for (size_t i = siblings.list.count; i-- > 0;)
		vec_push(&waiting->list, siblings.list.items[i]);
}

static struct error *write_tree(struct report *report)
{
	const struct answer *answer = &report->answers[0];
	scoped_vec struct rows waiting = {0};
	size_t hidden = 0;
	table_begin(&report->table);
	scoped_free bool *is_omitted = find_omitted(report);
	push_siblings(report, answer->nodes.count ? 0 : NO_INDEX, 0, is_omitted, &waiting);
	while (waiting.list.count && !ferror(report->out)) {
		struct row row = waiting.list.items[--waiting.list.count];
		if (has_nothing_to_show(report, &answer->nodes.items[row.id]))
			hidden++;
		else
			table_write(&report->table, &row);
		push_siblings(report, answer->nodes.items[row.id].first_child, row.depth + 1,
			      is_omitted, &waiting);
	}
	table_end(&report->table);
	report_note_omitted(report, answer->nodes.count - report->table.rows_written - hidden,
			    report->table.style->sort_key_count ? "rows" : "cooler rows");
	return NULL;
}

const struct report_type top_down_report = {
	.name = "top-down",
	.help = "The call tree, with the time in and under each call",
	.terminal_limit = 60,
	prepare,
	write_tree,
	.shape = SHAPE_CALL_TREE};
