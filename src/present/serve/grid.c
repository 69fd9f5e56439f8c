#include "present/serve/grid.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "present/report/columns.h"
#include "present/serve/trees.h"
#include "query/exact_names.h"

static struct grid *grid_of_table(struct table *table)
{
	return grid_of((struct report *)((char *)table - offsetof(struct report, table)));
}

const char *source_object_name(struct view *view, const struct point *point)
{
	if (site_is_placeholder(view->profile, point->site))
		return NULL;
	return exact_function_name(view, site_function(view->profile, point->site));
}

const struct dimension *exact_dimension(const struct dimension *dimension)
{
	if (dimension == &dimensions[DIMENSION_THREAD])
		return &dimensions[DIMENSION_TID];
	return dimension == &dimensions[DIMENSION_PROCESS] ? &dimensions[DIMENSION_PID] : dimension;
}

// A row that is `by_name` stands for all that has its name.
static void add_links(json_t *object, const struct grouping *grouping, bool by_name,
		      const struct row *row)
{
	json_t *filters = set_array(object, "filters");
	for (size_t i = 0; i < grouping->count; i++) {
		const struct dimension *dimension = exact_dimension(grouping->by[i]);
		scoped_free char *filter = xasprintf("%s=%s", dimension->name,
						     (by_name ? dimension_label : exact_label)(
							     dimension, row->view, &row->point));
		json_array_append_new(filters, encode_text(filter));
	}
	unsigned known = grouping_attributes(grouping, true);
	if (!(known & ATTRIBUTE_BIT(ATTRIBUTE_FUNCTION)))
		return;
	const char *function = source_object_name(row->view, &row->point);
	if (function && by_name)
		function = site_function(row->view->profile, row->point.site)->name;
	if (function)
		set(object, "function", encode_text(function));
	struct site site = row->point.site;
	const struct scope *loop = site_loop(row->view->profile, site);
	if (loop)
		site = (struct site){.source_file = loop->source_file, .line = loop->line};
	if (site.line && (loop || known & ATTRIBUTE_BIT(ATTRIBUTE_SOURCE_LINE))) {
		set(object, "file",
		    encode_text(row->view->profile->source_files.items[site.source_file].path));
		set(object, "line", json_integer(site.line));
	}
}

static json_t *encode_cells(const struct table *table, const struct grid_row *row)
{
	json_t *cells = json_array();
	vec_for_each(column, &table->columns) {
		bool is_blank = row->has_self_alone && column->source != FROM_SELF &&
				column->source != FROM_ATTRIBUTE;
		if (column->is_shown)
			json_array_append_new(cells, is_blank ? json_null()
							      : encode_value(table_cell(
									table, column, row->row)));
	}
	return cells;
}

bool grid_add_row(struct grid *grid, struct grid_row row)
{
	if (json_array_size(grid->rows) >= grid->wishes->most_rows) {
		grid->omitted++;
		return false;
	}
	json_t *object = append_object(grid->rows);
	set(object, "cells", encode_cells(&grid->report.table, &row));
	set(object, "id", encode_row_id(row.id));
	set(object, "depth", json_integer(row.row->depth));
	set(object, "label", encode_text(row.label));
	add_links(object, row.grouping, grid->report.query.by_name, row.row);
	if (row.row->places)
		set(object, "places", encode_text(row.row->places));
	if (!row.has_children)
		return false;
	uint32_t choice = map_get(&grid->wishes->open_by_row, row.id);
	bool is_open = choice == MAP_NONE ? row.opens_by_default : choice;
	set(object, "open", json_boolean(is_open));
	return is_open;
}

// The summary's limit is on each section, so that a long one does not push out those after it.
static void take_item(struct grid *grid, const struct row *row)
{
	json_t *cells = encode_cells(&grid->report.table, &(struct grid_row){row});
	json_int_t level = json_integer_value(json_array_get(cells, 0));
	grid->section_items = level ? grid->section_items + (level == 1) : 0;
	if (grid->section_items > grid->wishes->most_rows) {
		set(grid->section, "omitted",
		    json_integer((json_int_t)(grid->section_items - grid->wishes->most_rows)));
		json_decref(cells);
		return;
	}
	json_t *item = append_object(grid->rows);
	set(item, "cells", cells);
	if (!level)
		grid->section = item;
}

static void take_row(struct table *table, const struct row *row)
{
	struct grid *grid = grid_of_table(table);
	const struct grouping *grouping = &grid->report.query.grouping;
	if (!row->view) {
		take_item(grid, row);
		return;
	}
	const char *search = grid->wishes->search;
	if (!search && json_array_size(grid->rows) >= grid->wishes->most_rows) {
		grid->omitted++;
		return;
	}
	const char *label = grouping_label(grouping, row->view, &row->point);
	if (search && !strcasestr(label, search))
		return;
	row_id id = row_id_of(grouping, row->view, &row->point);
	bool has_callers =
		grid->report.type->shape == SHAPE_PLACES && has_amounts(&row->costs.self);
	if (grid_add_row(grid, (struct grid_row){row, id, label, grouping, has_callers}) &&
	    !grid->failure)
		grid->failure = add_callers_of_row(grid, row, id);
}

static const struct table_format grid_format = {.write_row = take_row};

static void add_columns(const struct table *table, json_t *out)
{
	json_t *shown = set_array(out, "columns"), *choices = set_array(out, "choices");
	vec_for_each(column, &table->columns) {
		if (!(column->flags & (IS_KEY | IS_EXTRA)) && !column->cure)
			json_array_append_new(choices, encode_text(column->name));
		if (!column->is_shown)
			continue;
		json_t *object = append_object(shown);
		set(object, "header", encode_text(column->header));
		set(object, "name", encode_text(column->name));
		set(object, "key", json_boolean(column->flags & IS_KEY));
		if (column->metric == table->catalog->metrics.items)
			set(object, "lead", json_true());
	}
}

static void grid_deinit(struct grid *grid)
{
	callers_free(grid->callers);
	report_deinit(&grid->report);
	error_free(grid->failure);
}

struct error *grid_make(struct report_options options, const struct report_input *inputs,
			const struct grid_wishes *wishes, json_t *out)
{
	const struct report_type *asked = options.type;
	struct listener listener = warning_collector(set_array(out, "warnings"));
	scoped(grid) struct grid grid = {.wishes = wishes, .rows = set_array(out, "rows")};
	options.listener = &listener;
	options.is_on_terminal = false;
	options.query.is_bounded = true;
	// The call graph's text has a layout of its own. The page shows a part of it, as a flat
	// report.
	scoped_free char *measure = text_safe(options.catalogs[0]->lead->sum);
	scoped_free char *self = xasprintf("%s:Self", measure),
			 *total = xasprintf("%s:Total", measure);
	const char *const graph_columns[] = {self, total};
	if (asked->shape == SHAPE_CALL_GRAPH) {
		options.type = &hotspots_report;
		options.style.columns = graph_columns;
		options.style.column_count = COUNT_OF(graph_columns);
	}
	if (asked->shape == SHAPE_STACKS)
		return error_with_hint(error_usage("the viewer has no %s report", asked->name),
				       "open the rows of hotspots");
	// The columns and the shape of the tree are those of the text that the command prints.
	options.style.format = &text_format;
	TRY(report_prepare(&grid.report, &options, inputs));
	options.style.format = &grid_format;
	if (asked->shape == SHAPE_CALL_TREE)
		grid.report.type = &top_down_tree;
	if (asked->shape == SHAPE_CALL_GRAPH) {
		grid.report.type = &neighbours_tree;
		grid.report.query.shape = TREE_WHOLE;
	}
	TRY(report_write(&grid.report, stdout));
	add_columns(&grid.report.table, out);
	set(out, "omitted", json_integer((json_int_t)grid.omitted));
	if (!leads_with_cpu_time(options.catalogs[0]))
		set(out, "event", encode_text(options.catalogs[0]->lead->brief));
	json_t *totals = set_array(out, "totals");
	for (size_t i = 0; i < options.input_count; i++) {
		uint64_t amount = lead_weight(&grid.report.answers[i].total);
		json_array_append_new(totals,
				      encode_value(lead_value(options.catalogs[0], amount)));
	}
	return take_pointer(&grid.failure);
}
