#include "present/serve/trees.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "present/report/columns.h"

enum { DEEPEST = 1000, DEEPEST_OPEN_CHAIN = 4, OPEN_PERCENT = 10, MOST_MATCHES_OPENED = 30 };

// A row of a tree merges nodes. Each is named by `node`, and brings the costs of `source`: going
// down those are one, and going up the source stays where the walk began.
struct member {
	uint32_t node, source;
};

struct members {
	VEC(struct member) list;
};

// The nodes in and under one are those from its own number up to `end`, in depth-first order.
struct extent {
	uint32_t first, end;
};

struct tree {
	struct grid *grid;
	struct answer *answer;
	struct node_ids ids;
	bool goes_up;		// from callees to their callers
	bool has_self_alone;	// as in a grid_row
	struct extent *extents; // only where a row can merge a node with one of its callers
	// In a search, the nodes that are or lead to a match, and those that lead to a hot one.
	uint8_t *finds;
};

enum { IS_MATCH = 1, IS_IN_MATCH = 2, LEADS_TO_MATCH = 4, LEADS_TO_HOT_MATCH = 8 };

static void tree_deinit(struct tree *tree)
{
	node_ids_deinit(&tree->ids);
	free(tree->extents);
	free(tree->finds);
}

static const struct node *node_at(const struct tree *tree, uint32_t node)
{
	return &tree->answer->nodes.items[node];
}

static bool has_caller(const struct tree *tree, uint32_t node)
{
	uint32_t parent = node_at(tree, node)->parent;
	return parent != NO_INDEX && node_at(tree, parent)->place != NO_INDEX;
}

static bool is_wanted(const struct tree *tree, uint32_t node)
{
	return !tree->finds || tree->finds[node];
}

// Adds the members of the next level: the caller, or the callees.
static void step(const struct tree *tree, struct member from, struct members *next)
{
	const struct node *node = node_at(tree, from.node);
	if (tree->goes_up && has_caller(tree, from.node))
		vec_push(&next->list, (struct member){node->parent, from.source});
	for (uint32_t child = node->first_child; !tree->goes_up && child != NO_INDEX;
	     child = node_at(tree, child)->next_sibling) {
		if (is_wanted(tree, child))
			vec_push(&next->list, (struct member){child, child});
	}
}

static int compare_sources(const void *left, const void *right, void *context)
{
	const struct extent *extents = context;
	return COMPARE(extents[((const struct member *)left)->source].first,
		       extents[((const struct member *)right)->source].first);
}

// What the rows of one level have besides their costs, by their `id`.
struct branch {
	row_id id;
	uint32_t node, counted_end;
	bool has_children;
};

struct level {
	struct rows rows;
	VEC(struct branch) branches;
	struct map branch_by_id;
};

static void level_deinit(struct level *level)
{
	vec_deinit(&level->rows.list);
	vec_deinit(&level->branches);
	map_deinit(&level->branch_by_id);
}

static void add_member(struct tree *tree, struct level *level, struct member member)
{
	row_id id = node_id(&tree->ids, member.node);
	uint32_t index = map_intern(&level->branch_by_id, id, (uint32_t)level->branches.count);
	if (index == level->branches.count) {
		vec_push(&level->branches, (struct branch){id, member.node});
		struct point point = answer_point(tree->answer, member.node);
		vec_push(&level->rows.list, (struct row){&tree->answer->view, point, .id = index});
	}
	struct branch *branch = &level->branches.items[index];
	struct costs *sum = &level->rows.list.items[index].costs;
	const struct costs *costs = &node_at(tree, member.source)->costs;
	branch->has_children |= tree->goes_up ? has_caller(tree, member.node)
					      : node_at(tree, member.node)->first_child != NO_INDEX;
	amounts_add(&sum->self, &costs->self);
	if (tree->extents) {
		// Recursion counts once: members come depth first, so one that lies under another
		// follows it, within its extent.
		if (tree->extents[member.source].first < branch->counted_end)
			return;
		branch->counted_end = tree->extents[member.source].end;
	}
	amounts_add(&sum->total, tree->has_self_alone ? &costs->self : &costs->total);
}

static bool opens_by_default(const struct tree *tree, const struct level *level,
			     const struct row *row, uint32_t node)
{
	if (tree->finds)
		return tree->finds[node] & LEADS_TO_HOT_MATCH;
	if (tree->has_self_alone)
		return level->branches.count == 1 && row->depth < DEEPEST_OPEN_CHAIN;
	if (tree->extents)
		return false;
	return (!row->depth && level->branches.count == 1) ||
	       percent_of(lead_weight(&row->costs.total), lead_weight(&tree->answer->total)) >=
		       OPEN_PERCENT;
}

// Returns whether it is open.
static bool add_branch(struct tree *tree, const struct level *level, struct row *row, row_id id)
{
	const struct branch *branch = &level->branches.items[row->id];
	bool is_root = node_at(tree, branch->node)->place == NO_INDEX;
	const char *label = node_label(&tree->ids, branch->node);
	uint32_t repeats = node_at(tree, branch->node)->repeats;
	if (repeats > 1 && !tree->goes_up && grouping_has(&tree->ids.of_code, DIMENSION_FUNCTION))
		label = view_printf(row->view, "%s (%u deep)", label, repeats);
	unsigned of_code = grouping_attributes(&tree->ids.of_code, true);
	row->blank = is_root ? of_code : ~of_code;
	return grid_add_row(tree->grid,
			    (struct grid_row){row, id, label,
					      is_root ? &tree->ids.of_context : &tree->ids.of_code,
					      branch->has_children && row->depth < DEEPEST,
					      opens_by_default(tree, level, row, branch->node),
					      tree->has_self_alone});
}

// Merges the members into rows by their ids, and goes on under each row that is open.
// NOLINTNEXTLINE(misc-no-recursion): DEEPEST bounds it
static void add_level(struct tree *tree, struct members *members, row_id parent, uint32_t depth)
{
	scoped(level) struct level level = {0};
	if (tree->extents && members->list.count)
		qsort_r(members->list.items, members->list.count, sizeof(struct member),
			compare_sources, tree->extents);
	vec_for_each(member, &members->list)
		add_member(tree, &level, *member);
	vec_for_each(row, &level.rows.list) {
		row->depth = depth;
		row->cells[0] =
			text_value(node_label(&tree->ids, level.branches.items[row->id].node));
	}
	table_sort(&tree->grid->report.table, &level.rows, FROM_TOTAL);
	vec_for_each(row, &level.rows.list) {
		row_id own = level.branches.items[row->id].id, id = row_id_under(parent, own);
		if (!add_branch(tree, &level, row, id))
			continue;
		scoped_vec struct members next = {0};
		vec_for_each(member, &members->list) {
			if (node_id(&tree->ids, member->node) == own)
				step(tree, *member, &next);
		}
		add_level(tree, &next, id, depth + 1);
	}
}

static int compare_heat(const void *left, const void *right, void *context)
{
	const struct node *nodes = context;
	return COMPARE(lead_weight(&nodes[*(const uint32_t *)right].costs.total),
		       lead_weight(&nodes[*(const uint32_t *)left].costs.total));
}

// It stops at a caller that has the mark, so all calls together take each node once.
static void mark_callers(struct tree *tree, uint32_t node, uint8_t mark)
{
	while ((node = node_at(tree, node)->parent) != NO_INDEX && !(tree->finds[node] & mark))
		tree->finds[node] |= mark;
}

static void find_matches(struct tree *tree, const char *search)
{
	const struct answer *answer = tree->answer;
	scoped_vec VEC(uint32_t) matches = {0};
	tree->finds = xcalloc(answer->nodes.count, 1);
	for (uint32_t node = 0; node < answer->nodes.count; node++) {
		uint32_t parent = node_at(tree, node)->parent;
		if (parent != NO_INDEX && tree->finds[parent] & (IS_MATCH | IS_IN_MATCH))
			tree->finds[node] |= IS_IN_MATCH;
		if (!node_matches(&tree->ids, node, search))
			continue;
		tree->finds[node] |= IS_MATCH;
		vec_push(&matches, node);
	}
	if (matches.count)
		qsort_r(matches.items, matches.count, sizeof(uint32_t), compare_heat,
			answer->nodes.items);
	for (size_t i = 0; i < matches.count; i++) {
		mark_callers(tree, matches.items[i], LEADS_TO_MATCH);
		if (i < MOST_MATCHES_OPENED)
			mark_callers(tree, matches.items[i], LEADS_TO_HOT_MATCH);
	}
}

static struct error *write_top_down(struct report *report)
{
	struct grid *grid = grid_of(report);
	scoped(tree) struct tree tree = {grid, report->answers};
	node_ids_init(&tree.ids, tree.answer, &report->query.grouping);
	if (grid->wishes->search)
		find_matches(&tree, grid->wishes->search);
	scoped_vec struct members roots = {0};
	for (uint32_t root = tree.answer->nodes.count ? 0 : NO_INDEX; root != NO_INDEX;
	     root = node_at(&tree, root)->next_sibling) {
		if (is_wanted(&tree, root))
			vec_push(&roots.list, (struct member){root, root});
	}
	add_level(&tree, &roots, 0, 0);
	return NULL;
}

const struct report_type top_down_tree = {.write = write_top_down};

static struct extent *number_depth_first(const struct answer *answer)
{
	struct extent *extents = xcalloc(answer->nodes.count, sizeof(*extents));
	uint32_t count = 0;
	for (struct node_walk walk = WALK_START; answer_walk(answer, &walk);) {
		if (walk.is_leaving)
			extents[walk.node].end = count;
		else
			extents[walk.node].first = count++;
	}
	return extents;
}

static struct error *write_neighbours(struct report *report)
{
	struct grid *grid = grid_of(report);
	row_id id = grid->wishes->callers_of ?: grid->wishes->callees_of;
	if (!id)
		return error_usage("gprof-cc needs the id of a row as 'callers' or 'callees'");
	scoped(tree) struct tree tree = {grid, report->answers};
	node_ids_init(&tree.ids, tree.answer, &report->query.grouping);
	tree.goes_up = grid->wishes->callers_of;
	tree.extents = number_depth_first(tree.answer);
	scoped_vec struct members neighbours = {0};
	for (uint32_t node = 0; node < tree.answer->nodes.count; node++) {
		if (node_id(&tree.ids, node) == id)
			step(&tree, (struct member){node, node}, &neighbours);
	}
	add_level(&tree, &neighbours, row_id_under(id, tree.goes_up), 0);
	return NULL;
}

const struct report_type neighbours_tree = {.write = write_neighbours};

// A flat report's answer has no callers, so its open rows share a second one that has.
struct callers {
	struct answer answer;
	struct tree tree;
	struct node_ids rows;
	struct origin origin; // of the context that they are in
	bool lists_functions; // a row may hold several, as a module does, and they come first
};

void callers_free(struct callers *callers)
{
	if (!callers)
		return;
	tree_deinit(&callers->tree);
	node_ids_deinit(&callers->rows);
	answer_deinit(&callers->answer);
	free(callers);
}

// The trees of a thousand threads would not fit in memory, so only the row's own is made.
static void narrow_to_context(struct filters *narrowed, const struct query *query,
			      const struct row *row)
{
	*narrowed = (struct filters){.begin_ns = query->filters.begin_ns,
				     .end_ns = query->filters.end_ns};
	vec_for_each(filter, &query->filters.list)
		vec_push(&narrowed->list, (struct filter){filter->dimension, xstrdup(filter->value),
							  filter->excludes});
	struct grouping of_context = grouping_part(&query->grouping, false);
	for (size_t i = 0; i < of_context.count; i++) {
		const struct dimension *dimension = exact_dimension(of_context.by[i]);
		const char *label = dimension_label(dimension, row->view, &row->point);
		vec_push(&narrowed->list, (struct filter){dimension, xstrdup(label)});
	}
}

static struct error *find_callers(struct grid *grid, const struct row *row)
{
	callers_free(grid->callers);
	struct callers *callers = grid->callers = xcalloc(1, sizeof(*callers));
	struct query query = grid->report.query;
	scoped(filters) struct filters narrowed = {0};
	narrow_to_context(&narrowed, &query, row);
	query.filters = narrowed;
	callers->origin = row->point.origin;
	struct grouping naming = grouping_part(&query.grouping, true);
	callers->lists_functions =
		!(grouping_attributes(&naming, true) & ATTRIBUTE_BIT(ATTRIBUTE_FUNCTION));
	if (callers->lists_functions) {
		naming = (struct grouping){{&dimensions[DIMENSION_FUNCTION]}, 1};
		grouping_add(&query.grouping, naming.by[0]);
	}
	query.shape = TREE_COMPACT;
	TRY(query_run(grid->report.catalog, &query, &callers->answer));
	node_ids_init(&callers->rows, &callers->answer, &grid->report.query.grouping);
	callers->tree =
		(struct tree){grid, &callers->answer, .goes_up = true, .has_self_alone = true};
	node_ids_init(&callers->tree.ids, &callers->answer, &naming);
	return NULL;
}

struct error *add_callers_of_row(struct grid *grid, const struct row *row, row_id id)
{
	if (!grid->callers ||
	    memcmp(&grid->callers->origin, &row->point.origin, sizeof(struct origin)) != 0)
		TRY(find_callers(grid, row));
	struct callers *callers = grid->callers;
	scoped_vec struct members members = {0};
	for (uint32_t node = 0; node < callers->answer.nodes.count; node++) {
		struct member leaf = {node, node};
		if (!has_amounts(&node_at(&callers->tree, node)->costs.self) ||
		    node_id(&callers->rows, node) != id)
			continue;
		if (callers->lists_functions)
			vec_push(&members.list, leaf);
		else
			step(&callers->tree, leaf, &members);
	}
	add_level(&callers->tree, &members, id, 1);
	return NULL;
}
