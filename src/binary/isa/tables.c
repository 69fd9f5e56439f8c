// Finds where computed jumps go, by walking the function from its entry.
#include "binary/isa/backend.h"
#include "binary/isa/routes.h"

#include "base/cleanup.h"

enum { MOST_CASES = 1 << 16 };

struct table_search {
	struct routes *routes;
	VEC(uint32_t) came_from;
	VEC(bool) reached;
	VEC(uint32_t) queue; // breadth first, to keep the ways short
	size_t walked;
	VEC(uint32_t) unresolved;
	struct map table_at;
	VEC(struct instruction) data_users; // by the address that they use; made when needed
};

static void table_search_deinit(struct table_search *walk)
{
	vec_deinit(&walk->came_from);
	vec_deinit(&walk->reached);
	vec_deinit(&walk->queue);
	vec_deinit(&walk->unresolved);
	map_deinit(&walk->table_at);
	vec_deinit(&walk->data_users);
}

static void fit_to_listing(struct table_search *walk)
{
	routes_extend(walk->routes);
	vec_resize(&walk->came_from, walk->routes->of.count);
	vec_resize(&walk->reached, walk->routes->of.count);
}

static void reach(struct table_search *walk, uint32_t at, uint32_t from)
{
	if (at == NO_INSTRUCTION || walk->reached.items[at])
		return;
	walk->reached.items[at] = true;
	walk->came_from.items[at] = from;
	vec_push(&walk->queue, at);
}

static int compare_targets(const void *left, const void *right)
{
	const struct instruction *a = left, *b = right;
	return COMPARE(a->target, b->target);
}

// A table whose index is not checked ends, at the latest, at the next data that the function uses.
static uint64_t room_for_entries(struct table_search *walk, const struct jump_table *table)
{
	if (!walk->data_users.items) {
		vec_reserve(&walk->data_users, 1);
		vec_for_each(user, &walk->routes->listing->instructions) {
			if (user->target && user->operation == OPERATION_COPY)
				vec_push(&walk->data_users, *user);
		}
		vec_sort(&walk->data_users, compare_targets);
	}
	size_t next = vec_count_at_most(&walk->data_users, target, table->address);
	if (next == walk->data_users.count)
		return UINT64_MAX;
	return (walk->data_users.items[next].target - table->address) / table->entry_bytes;
}

static uint64_t read_case(const struct code_image *image, const struct jump_table *table,
			  uint64_t index)
{
	uint64_t address = table->address + index * table->entry_bytes;
	if (table->entry_bytes == sizeof(uint64_t))
		return table->base + image->pointer_at(image->binary, address);
	struct bytes bytes = image->bytes_at(image->binary, address);
	struct reader in = reader_of(bytes.data, bytes.size);
	uint64_t sign = (uint64_t)!table->is_unsigned << (8 * table->entry_bytes - 1);
	uint64_t entry = (reader_uint(&in, table->entry_bytes) ^ sign) - sign;
	return in.overrun ? 0 : table->base + (entry << table->shift);
}

// A case may lie in a cold part that never comes back, or just past the end if it cannot occur.
static bool may_leave_to(const struct listing *listing, const struct jump_table *table,
			 uint64_t target)
{
	const struct code_image *image = listing->image;
	struct address_range bounds;
	return listing_part_at(listing, target - 1) ||
	       (table->count && image->function_bounds(image->binary, target, &bounds));
}

static void add_case(struct table_search *walk, uint32_t at, uint32_t jump)
{
	vec_push(&walk->routes->cases, at);
	walk->routes->of.items[at].is_target = true;
	reach(walk, at, jump);
}

// Closes the table whose cases began at `first`.
static uint32_t add_table(struct routes *routes, uint32_t jump, size_t first)
{
	struct case_run run = {jump, (uint32_t)first, (uint32_t)(routes->cases.count - first)};
	return run.count ? (uint32_t)vec_push(&routes->tables, run) : NO_TABLE;
}

static uint32_t read_table(struct table_search *walk, const struct jump_table *table, uint32_t jump)
{
	struct listing *listing = walk->routes->listing;
	size_t first = walk->routes->cases.count;
	uint64_t count = table->count ? table->count : room_for_entries(walk, table);
	for (uint64_t i = 0; i < MIN(count, MOST_CASES) && budget_spend(&listing->budget, 1); i++) {
		uint64_t target = read_case(listing->image, table, i);
		uint32_t at = listing_follow(listing, target);
		fit_to_listing(walk);
		if (at != NO_INSTRUCTION && listing->instructions.items[at].address == target)
			add_case(walk, at, jump);
		else if (!may_leave_to(listing, table, target))
			break;
	}
	return add_table(walk->routes, jump, first);
}

static void resolve(struct table_search *walk, uint32_t jump)
{
	struct listing *listing = walk->routes->listing;
	struct trail trail = {listing, walk->came_from.items};
	struct jump_table table;
	uint32_t index = NO_TABLE;
	if (listing->image->isa->find_table(&trail, jump, &table)) {
		index = map_get(&walk->table_at, table.address);
		if (index == MAP_NONE)
			index = read_table(walk, &table, jump);
	}
	walk->routes->of.items[jump].target = index;
	if (index == NO_TABLE)
		vec_push(&walk->unresolved, jump);
	else
		map_put(&walk->table_at, table.address, index);
}

static void walk_on(struct table_search *walk)
{
	struct routes *routes = walk->routes;
	while (walk->walked < walk->queue.count) {
		uint32_t at = walk->queue.items[walk->walked++];
		if (routes->listing->instructions.items[at].flow == FLOW_JUMP_COMPUTED) {
			resolve(walk, at);
			continue;
		}
		reach(walk, routes->of.items[at].target, at);
		if (routes_fall_through(routes, at))
			reach(walk, at + 1, at);
	}
}

// Threaded interpreters jump through pointers that they stored at run time. Code that nothing else
// reaches must be what those jumps are for; if there is none, they are tail calls.
static void adopt_unreached_code(struct table_search *walk)
{
	struct routes *routes = walk->routes;
	uint32_t jump = walk->unresolved.items[0];
	scoped_vec VEC(uint32_t) orphans = {0};
	for (uint32_t at = 0; at < routes->of.count; at++) {
		enum flow flow = routes->listing->instructions.items[at].flow;
		if (walk->reached.items[at] || flow == FLOW_PADDING || flow == FLOW_TRAP)
			continue;
		vec_push(&orphans, at);
		reach(walk, at, jump);
		walk_on(walk);
	}
	size_t first = routes->cases.count;
	vec_for_each(orphan, &orphans)
		add_case(walk, *orphan, jump);
	uint32_t table = add_table(routes, jump, first);
	vec_for_each(each, &walk->unresolved)
		routes->of.items[*each].target = table;
}

void routes_find_tables(struct routes *routes)
{
	if (!routes->has_computed_jump)
		return;
	scoped(table_search) struct table_search walk = {routes};
	fit_to_listing(&walk);
	reach(&walk, routes->entry, NO_INSTRUCTION);
	walk_on(&walk);
	if (walk.unresolved.count)
		adopt_unreached_code(&walk);
}
