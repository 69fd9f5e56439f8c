#include "present/serve/flame.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "present/serve/grid.h"

enum { MOST_BOXES = 50000 };

struct box {
	uint32_t node, depth;
	uint64_t offset, width;
	row_id id;
};

struct flame {
	struct report report; // first, so that it leads back here
	const struct flame_wishes *wishes;
	const struct metric *metric;
	json_t *out, *names;
	struct node_ids ids;
	struct map name_by_node_id;
	VEC(struct box) waiting;
	bool *leads_to_zoom;
};

static void flame_deinit(struct flame *flame)
{
	report_deinit(&flame->report);
	node_ids_deinit(&flame->ids);
	map_deinit(&flame->name_by_node_id);
	vec_deinit(&flame->waiting);
	free(flame->leads_to_zoom);
}

static const struct node *node_at(const struct flame *flame, uint32_t node)
{
	return &flame->report.answers->nodes.items[node];
}

static uint64_t width_of(const struct flame *flame, uint32_t node)
{
	return terms_amount(flame->metric->terms, &node_at(flame, node)->costs.total);
}

// Returns its width, or 0 if there is no such box.
static uint64_t find_zoom(struct flame *flame)
{
	size_t count = flame->report.answers->nodes.count;
	scoped_free row_id *ids = xcalloc(count, sizeof(*ids));
	for (uint32_t node = 0; node < count; node++) {
		uint32_t parent = node_at(flame, node)->parent;
		ids[node] = row_id_under(parent == NO_INDEX ? 0 : ids[parent],
					 node_id(&flame->ids, node));
		if (ids[node] != flame->wishes->zoom || !width_of(flame, node))
			continue;
		flame->leads_to_zoom = xcalloc(count, sizeof(bool));
		for (; parent != NO_INDEX; parent = node_at(flame, parent)->parent)
			flame->leads_to_zoom[parent] = true;
		return width_of(flame, node);
	}
	return 0;
}

static uint64_t matched_width(struct flame *flame)
{
	size_t count = flame->report.answers->nodes.count;
	scoped_free bool *is_counted = xcalloc(count, sizeof(bool));
	uint64_t width = 0;
	for (uint32_t node = 0; node < count; node++) {
		uint32_t parent = node_at(flame, node)->parent;
		bool is_in_match = parent != NO_INDEX && is_counted[parent];
		is_counted[node] =
			is_in_match || node_matches(&flame->ids, node, flame->wishes->search);
		width += is_counted[node] && !is_in_match ? width_of(flame, node) : 0;
	}
	return width;
}

// A table has a column for the number that tells threads or processes of one name apart.
static const char *box_label(struct flame *flame, uint32_t node)
{
	struct view *view = &flame->report.answers->view;
	struct point point = answer_point(flame->report.answers, node);
	const char *label = node_label(&flame->ids, node);
	const struct grouping *grouping = &flame->ids.of_context;
	for (size_t i = 0; node_at(flame, node)->parent == NO_INDEX && i < grouping->count; i++) {
		const struct dimension *exact = exact_dimension(grouping->by[i]);
		if (exact != grouping->by[i])
			label = view_printf(view, "%s (%s %s)", label,
					    attribute_header(exact->attribute, NULL),
					    dimension_label(exact, view, &point));
	}
	return label;
}

static uint32_t name_of(struct flame *flame, uint32_t node)
{
	uint32_t fresh = (uint32_t)json_array_size(flame->names);
	uint32_t index = map_intern(&flame->name_by_node_id, node_id(&flame->ids, node), fresh);
	if (index != fresh)
		return index;
	struct view *view = &flame->report.answers->view;
	struct point point = answer_point(flame->report.answers, node);
	const struct module *module = site_module(view->profile, point.site);
	const char *function = source_object_name(view, &point);
	json_t *name = append_object(flame->names);
	set(name, "label", encode_text(box_label(flame, node)));
	set(name, "matches", json_boolean(node_matches(&flame->ids, node, flame->wishes->search)));
	if (!function)
		return index;
	set(name, "function", encode_text(function));
	set(name, "module", encode_text(module->name));
	set(name, "origin",
	    json_string(module->type == MODULE_KERNEL ? "kernel"
			: module->is_system	      ? "system"
						      : "user"));
	return index;
}

static int compare_widths(const void *left, const void *right)
{
	const struct box *a = left, *b = right;
	return COMPARE(a->width, b->width) ?: COMPARE(b->node, a->node);
}

// The widest goes to the left, and on top of those waiting.
static void push_children(struct flame *flame, uint32_t first, struct box parent, uint32_t depth,
			  uint64_t least_width)
{
	size_t start = flame->waiting.count;
	bool is_above_zoom = flame->leads_to_zoom && (!depth || flame->leads_to_zoom[parent.node]);
	for (uint32_t node = first; node != NO_INDEX; node = node_at(flame, node)->next_sibling) {
		struct box box = {node, depth, .width = width_of(flame, node)};
		if (box.width < least_width)
			continue;
		box.id = row_id_under(parent.id, node_id(&flame->ids, node));
		if (!is_above_zoom || flame->leads_to_zoom[node] || box.id == flame->wishes->zoom)
			vec_push(&flame->waiting, box);
	}
	if (flame->waiting.count > start)
		qsort(flame->waiting.items + start, flame->waiting.count - start,
		      sizeof(struct box), compare_widths);
	for (size_t i = flame->waiting.count; i-- > start;) {
		flame->waiting.items[i].offset = parent.offset;
		parent.offset += flame->waiting.items[i].width;
	}
}

static struct error *write_flame(struct report *report)
{
	struct flame *flame = (struct flame *)report;
	struct answer *answer = report->answers;
	node_ids_init(&flame->ids, answer, &report->query.grouping);
	flame->names = set_array(flame->out, "names");
	json_t *boxes = set_array(flame->out, "boxes");
	uint64_t whole = terms_amount(flame->metric->terms, &answer->total);
	uint64_t shown = (flame->wishes->zoom ? find_zoom(flame) : 0) ?: whole;
	uint64_t least_width = (uint64_t)((double)shown / flame->wishes->width) ?: 1;
	push_children(flame, answer->nodes.count ? 0 : NO_INDEX, (struct box){0}, 0, least_width);
	while (flame->waiting.count && json_array_size(boxes) < MOST_BOXES) {
		struct box box = flame->waiting.items[--flame->waiting.count];
		const struct node *node = node_at(flame, box.node);
		uint64_t self = terms_amount(flame->metric->terms, &node->costs.self);
		json_array_append_new(boxes, json_pack("[oiiIII]", encode_row_id(box.id),
						       name_of(flame, box.node), box.depth,
						       (json_int_t)box.offset,
						       (json_int_t)box.width, (json_int_t)self));
		push_children(flame, node->first_child, box, box.depth + 1, least_width);
	}
	static const char *const units[UNITS] = {
		[UNIT_NANOSECONDS] = "ns", [UNIT_OCCURRENCES] = "count", [UNIT_BYTES] = "bytes"};
	const struct metric *metric = flame->metric;
	set(flame->out, "metric",
	    encode_text(metric->role == METRIC_IS_SUM ? metric->brief : metric->name));
	set(flame->out, "unit", json_string(units[metric_unit(metric)]));
	set(flame->out, "whole", json_integer((json_int_t)whole));
	if (flame->wishes->search)
		set(flame->out, "matched", json_integer((json_int_t)matched_width(flame)));
	return NULL;
}

static struct error *find_metric(const struct catalog *catalog, const char *name,
				 const struct metric **found)
{
	scoped_vec VEC(const char *) names = {0};
	vec_for_each(metric, &catalog->metrics) {
		if (!flame_can_draw(*found = metric))
			continue;
		if (!name || names_equal(name, metric->name))
			return NULL;
		vec_push(&names, metric->name);
	}
	return error_unknown_name("metric", name, names.items, names.count);
}

struct error *flame_make(struct report_options options, const struct report_input *input,
			 const struct flame_wishes *wishes, json_t *out)
{
	static const struct report_type flame_report = {.write = write_flame};
	struct listener listener = warning_collector(set_array(out, "warnings"));
	scoped(flame) struct flame flame = {.wishes = wishes, .out = out};
	options.type = &top_down_report;
	options.listener = &listener;
	options.query.is_bounded = true;
	options.style.format = &text_format;
	TRY(find_metric(options.catalogs[0], wishes->metric, &flame.metric));
	TRY(report_prepare(&flame.report, &options, input));
	flame.report.type = &flame_report;
	return report_write(&flame.report, stdout);
}
