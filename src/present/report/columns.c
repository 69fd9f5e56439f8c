#include "present/report/columns.h"

#include "base/cleanup.h"

void add_key_columns(struct table *table, const struct grouping *grouping)
{
	for (size_t i = 0; i < grouping->count; i++) {
		enum attribute_id id = grouping->by[i]->attribute;
		table_add_column(table, (struct column){attributes[id].header, FROM_ATTRIBUTE, id,
							IS_KEY, .dimension = grouping->by[i]});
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

unsigned metric_flags(enum metric_id id)
{
	const struct metric *metric = &metrics[id];
	unsigned formats = metric->is_by_request ? 0 : metric->is_part ? IN_DATA : IN_BOTH;
	bool is_utilization = id >= METRIC_IDLE && id <= METRIC_OVER;
	return formats | (metric->needs_waits ? NEEDS_WAITS : 0) |
	       (is_utilization ? NEEDS_SWITCHES : 0);
}

void add_self_columns(struct table *table, bool in_tree)
{
	for (enum metric_id id = 0; id < METRICS; id++) {
		scoped_free char *name = xasprintf("%s:Self", metrics[id].name);
		struct column column = {in_tree ? name : metrics[id].name, FROM_SELF, id,
					metric_flags(id), name};
		if (in_tree && id != METRIC_CPU && id != METRIC_WAIT)
			column.flags &= ~IN_TEXT;
		else if (id == METRIC_SPIN)
			column.flags |= IN_TEXT_WITH_WAITS;
		if (id == METRIC_SPIN && !in_tree && table_is_text(table))
			column.header = "Spin Time";
		if (id == METRIC_CPU && !in_tree)
			add_with_share(table, column);
		else
			table_add_column(table, column);
	}
}

void add_call_columns(struct table *table, const struct grouping *grouping, bool in_stacks)
{
	if (!grouping_has(grouping, DIMENSION_FUNCTION))
		return;
	table_add_column(table,
			 (struct column){in_stacks ? "Call Count (Function Total)" : "Call Count",
					 FROM_ATTRIBUTE, ATTRIBUTE_CALL_COUNT,
					 IN_BOTH | NEEDS_COUNTS | (in_stacks ? 0 : ADDS_UP)});
	if (in_stacks)
		return;
	table_add_column(
		table,
		(struct column){table_is_text(table) ? "Time per Call" : "Time per Call (ns)",
				FROM_CALLS, 0, IN_BOTH | NEEDS_COUNTS, "Time per Call (ns)"});
}

void add_total_column(struct table *table, unsigned flags)
{
	add_with_share(table, (struct column){"CPU Time:Total", FROM_TOTAL, 0, flags});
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

void add_detail_columns(struct table *table, const struct grouping *grouping,
			struct view_modes modes, unsigned left_out)
{
	if (modes.loops == LOOPS_HIDDEN)
		left_out |= ATTRIBUTE_BIT(ATTRIBUTE_VECTORIZATION);
	unsigned wanted = grouping_attributes(grouping, true) & ~left_out &
			  ~ATTRIBUTE_BIT(ATTRIBUTE_CALL_COUNT);
	for (unsigned id = 0; id < ATTRIBUTES; id++) {
		const struct attribute *attribute = &attributes[id];
		// In a stack, the text of a key is already in the name of the frame.
		bool in_text = attribute->is_brief &&
			       !(grouping_attributes(grouping, false) & ATTRIBUTE_BIT(id));
		if (wanted & ATTRIBUTE_BIT(id) && !has_column(table, attribute->header))
			table_add_column(
				table,
				(struct column){
					attribute->header, FROM_ATTRIBUTE, id,
					(in_text ? IN_BOTH : IN_DATA) |
						(id == ATTRIBUTE_RANK ? NEEDS_RANKS : 0) |
						(id == ATTRIBUTE_NOT_COUNTED ? NEEDS_COUNTS : 0)});
	}
}
