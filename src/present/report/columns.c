#include "present/report/columns.h"

#include "present/report/analysis.h"

void add_key_columns(struct table *table, const struct grouping *grouping)
{
	for (size_t i = 0; i < grouping->count; i++) {
		const struct dimension *key = grouping->by[i];
		table_add_column(table,
				 (struct column){attribute_header(key->attribute, key->label),
						 FROM_ATTRIBUTE, key->attribute, IS_KEY,
						 .dimension = key, .label = key->label});
	}
}

static void add_with_share(struct table *table, struct column column)
{
	table_add_column(table, column);
	column.name = column.name ?: column.header;
	column.header = "%";
	column.flags |= IS_EXTRA | IS_SHARE;
	table_add_column(table, column);
}

unsigned metric_formats(const struct metric *metric)
{
	return metric->role == METRIC_IS_RARE_PART ? 0
	       : metric->role >= METRIC_IS_PART	   ? IN_DATA
						   : IN_BOTH;
}

void add_self_columns(struct table *table, bool in_tree)
{
	const struct catalog *catalog = table->catalog;
	vec_for_each(metric, &catalog->metrics) {
		struct column column = {in_tree ? "@:Self" : "@", FROM_SELF, 0,
					metric_formats(metric),	  "@:Self",  .metric = metric};
		if (in_tree && !metric_is_major(metric))
			column.flags &= ~IN_TEXT;
		if (!in_tree && metric->role == METRIC_IS_TELLING_PART && table_is_text(table)) {
			column.header = metric->brief;
			column.flags |= catalog->summed.count > 1 ? IN_TEXT : 0;
		}
		(!in_tree && metric == catalog->metrics.items ? add_with_share
							      : table_add_column)(table, column);
	}
}

void add_total_columns(struct table *table, unsigned flags, bool with_share)
{
	vec_for_each(metric, &table->catalog->metrics) {
		struct column column = {"@:Total", FROM_TOTAL, 0, flags, .metric = metric};
		if (with_share && metric == table->catalog->metrics.items)
			add_with_share(table, column);
		else if (metric_is_major(metric))
			table_add_column(table, column);
	}
}

void add_function_columns(struct table *table, const struct grouping *grouping, bool in_stacks)
{
	for_each_presentation(analysis) {
		if (analysis->add_function_columns && grouping_has(grouping, DIMENSION_FUNCTION))
			analysis->add_function_columns(table, in_stacks);
	}
}

unsigned grouping_attributes(const struct grouping *grouping, bool with_details)
{
	unsigned bits = 0;
	for (size_t i = 0; i < grouping->count; i++)
		bits |= ATTRIBUTE_BIT(grouping->by[i]->attribute) |
			(with_details ? grouping->by[i]->details : 0);
	return bits;
}

static bool has_column(const struct table *table, const char *header)
{
	vec_for_each(column, &table->columns) {
		if (strcmp(column->header, header) == 0)
			return true;
	}
	return false;
}

static void add_detail_column(struct table *table, const struct grouping *grouping,
			      enum attribute_id id, const struct label *label)
{
	// In a stack, the text of a key is already in the name of the frame.
	bool in_text = attribute_is_brief(id) &&
		       !(grouping_attributes(grouping, false) & ATTRIBUTE_BIT(id));
	unsigned needs = id == ATTRIBUTE_RANK	       ? NEEDS_RANKS
			 : id == ATTRIBUTE_NOT_COUNTED ? NEEDS_COUNTS
						       : 0;
	if (!has_column(table, attribute_header(id, label)))
		table_add_column(table, (struct column){attribute_header(id, label), FROM_ATTRIBUTE,
							id, (in_text ? IN_BOTH : IN_DATA) | needs,
							.label = label});
}

void add_detail_columns(struct table *table, const struct grouping *grouping,
			struct view_modes modes, unsigned left_out)
{
	if (modes.loops == LOOPS_HIDDEN)
		left_out |= ATTRIBUTE_BIT(ATTRIBUTE_VECTORIZATION);
	left_out |= ATTRIBUTE_BIT(ATTRIBUTE_CALL_COUNT);
	for (unsigned id = 0; id < ATTRIBUTES; id++) {
		for (size_t i = 0; i < grouping->count; i++) {
			const struct dimension *key = grouping->by[i];
			if ((ATTRIBUTE_BIT(key->attribute) | key->details) & ~left_out &
			    ATTRIBUTE_BIT(id))
				add_detail_column(table, grouping, id, key->label);
		}
	}
}
