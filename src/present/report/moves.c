// Labels that differ only in their position are a family. Within it, a rebuild keeps the order of
// the code, and the place of each piece in a function that was not touched. So spots are paired in
// two rounds: those of one shape, and then whole families, where hot ones are left on both sides.
#include "present/report/moves.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "query/names.h"

#include <assert.h>
#include <ctype.h>
#include <xxhash.h>

enum { MOST_ALIGNED_PAIRS = 4 << 20 };

// One label of one side.
struct spot {
	uint32_t family, side;
	uint64_t position;
	uint64_t shape;			  // the same on both sides, unless its function was changed
	bool is_instruction;		  // and so has no partner in a function that was changed
	uint64_t code_bytes, code_offset; // its function's size and its place in that, or 0
	struct amounts amounts;
	uint32_t partner;
	bool is_in_doubt;
};

// What finding the spots of one side takes.
struct survey {
	struct moves *moves;
	uint32_t side;
	const struct profile *profile;
	struct map other_versions; // the other side's build-ids, module names and hashes of source
	uint64_t *code_bytes;	   // by function; 0 where that is unknown
};

static void survey_deinit(struct survey *survey)
{
	map_deinit(&survey->other_versions);
	free(survey->code_bytes);
}

void moves_deinit(struct moves *moves)
{
	intern_pool_deinit(&moves->keys);
	for (size_t side = 0; side < MOST_COMPARED; side++)
		map_deinit(&moves->spot_by_label[side]);
	vec_deinit(&moves->spots);
}

static uint64_t hash_with(const char *text, uint64_t number)
{
	return XXH3_64bits_withSeed(text, strlen(text), number);
}

// Names are hashed with another seed than build-ids, so that one map holds both.
static void survey_versions(struct survey *survey, const struct profile *other)
{
	vec_for_each(module, &other->modules) {
		map_put(&survey->other_versions, hash_with(module->name, 1), true);
		if (*module->build_id)
			map_put(&survey->other_versions, hash_with(module->build_id, 0), true);
	}
	vec_for_each(file, &other->source_files) {
		if (file->content_hash && !file->newer_than_build)
			map_put(&survey->other_versions, file->content_hash, true);
	}
}

static bool is_same_build(const struct survey *survey, struct site site)
{
	const char *build_id = site_module(survey->profile, site)->build_id;
	return map_get(&survey->other_versions, hash_with(build_id, 0)) != MAP_NONE;
}

// Without symbols, only its module says where code belongs. A program may have been renamed.
static const char *module_of_unnamed(const struct survey *survey, struct site site)
{
	const char *name = site_module(survey->profile, site)->name;
	bool is_in_both = map_get(&survey->other_versions, hash_with(name, 1)) != MAP_NONE;
	return is_in_both && site_function(survey->profile, site)->type == FUNCTION_UNNAMED ? name
											    : "";
}

// These fill in a spot's position and shape. They return false for what cannot have moved, which is
// then matched by its label alone.

static bool place_line(const struct survey *survey, struct site site, struct spot *spot)
{
	const struct source_file *file = &survey->profile->source_files.items[site.source_file];
	const struct function *function = site_function(survey->profile, site);
	spot->position = site.line;
	spot->shape = hash_with(function->full_name, site.line - function->line);
	return !is_same_build(survey, site) &&
	       (file->newer_than_build ||
		map_get(&survey->other_versions, file->content_hash) == MAP_NONE);
}

static void measure_code(const struct survey *survey, struct site site, uint64_t address,
			 struct spot *spot)
{
	const struct scope *host =
		&survey->profile->scopes.items[site_outermost(survey->profile, site).scope];
	spot->code_bytes = survey->code_bytes[host->function];
	spot->code_offset = address - host->start;
}

static bool place_address(const struct survey *survey, struct site site, uint64_t address,
			  struct spot *spot)
{
	measure_code(survey, site, address, spot);
	spot->position = address;
	spot->shape = hash_u64(spot->code_bytes) + spot->code_offset;
	return !is_same_build(survey, site);
}

static bool place_frame(const struct survey *survey, uint32_t frame, struct spot *spot)
{
	const struct profile *profile = survey->profile;
	struct site site = site_outermost(profile, site_of_frame(profile, frame));
	return site.line ? place_line(survey, site, spot)
			 : place_address(survey, site, profile->frames.items[frame].address, spot);
}

static bool place_function(const struct survey *survey, struct site site, struct spot *spot)
{
	const struct scope *loop = site_loop(survey->profile, site);
	const struct function *function = site_function(survey->profile, site);
	if (loop && loop->line) {
		measure_code(survey, site, loop->start, spot);
		return place_line(
			survey,
			(struct site){site.frame, site.scope, loop->source_file, loop->line}, spot);
	}
	if (loop || function->type == FUNCTION_UNNAMED)
		return place_address(survey, site, loop ? loop->start : function->start, spot);
	// JIT compilers put lines into names. The body of a region has its number in its full name.
	if (function->line)
		spot->shape = hash_with(function->full_name, 0);
	return spot->position && !is_same_build(survey, site);
}

// Leaves out what follows a colon, "line " or "0x", and returns the first such number.
static uint64_t strip_positions(const char *label, struct buffer *rest)
{
	uint64_t first = 0;
	for (const char *next = label; *next;) {
		bool is_hex = strncmp(next, "0x", 2) == 0 && isxdigit((unsigned char)next[2]);
		bool is_line =
			next > label && isdigit((unsigned char)*next) &&
			(next[-1] == ':' || (next - label >= 5 && !memcmp(next - 5, "line ", 5)));
		if (!is_hex && !is_line) {
			buffer_append(rest, next++, 1);
			continue;
		}
		char *end;
		uint64_t number = strtoull(next, &end, is_hex ? 16 : 10);
		first = first ?: number;
		next = end;
	}
	return first;
}

// Lines and instructions are a family for each function; the others, for each wording.
static bool place(const struct survey *survey, const struct dimension *dimension, const char *label,
		  const struct point *point, struct spot *spot)
{
	const struct profile *profile = survey->profile;
	struct site site = point->site;
	bool may_move = false;
	if (dimension_is_code(dimension) && site_is_placeholder(profile, site))
		return false;
	scoped(buffer) struct buffer family = {0};
	buffer_printf(&family, "%s %s ", dimension->name,
		      dimension_is_code(dimension) ? module_of_unnamed(survey, site) : "");
	spot->shape = hash_with(label, 0);
	switch (dimension->id) {
	case DIMENSION_FUNCTION:
		spot->position = strip_positions(label, &family);
		may_move = place_function(survey, site, spot);
		break;
	case DIMENSION_SOURCE_LINE:
		strip_positions(site_function(profile, site)->name, &family);
		may_move = site.line && place_line(survey, site, spot);
		break;
	case DIMENSION_ADDRESS:
	case DIMENSION_BLOCK:
		strip_positions(site_function(profile, site_outermost(profile, site))->name,
				&family);
		spot->is_instruction = true;
		may_move = *label == '0' &&
			   place_address(survey, site, strtoull(label, NULL, 16), spot);
		break;
	case DIMENSION_REGION:
		may_move = strip_positions(label, &family) &&
			   place_frame(survey,
				       profile->span_names.items[point->origin.region].frame, spot);
		break;
	default:
		if (!dimension->label)
			break;
		const struct label_value *value = &profile->label_values.items[value_of_label(
			profile, dimension->label, point->origin.labels)];
		spot->position = *value->name ? 0 : strip_positions(label, &family);
		may_move = spot->position &&
			   (!value->frame || place_frame(survey, value->frame, spot));
	}
	spot->family = intern_bytes(&survey->moves->keys, family.data, family.size);
	return may_move;
}

static void add_spots(struct survey *survey, const struct grouping *grouping, const struct row *row)
{
	struct moves *moves = survey->moves;
	for (size_t i = 0; i < grouping->count; i++) {
		const char *label = dimension_label(grouping->by[i], row->view, &row->point);
		struct spot spot = {.side = survey->side, .partner = NO_INDEX};
		if (!place(survey, grouping->by[i], label, &row->point, &spot))
			continue;
		uint32_t index = map_intern(&moves->spot_by_label[survey->side],
					    hash_with(label, grouping->by[i]->id),
					    (uint32_t)moves->spots.count);
		if (index == moves->spots.count)
			vec_push(&moves->spots, spot);
		amounts_add(&moves->spots.items[index].amounts, &row->costs.self);
	}
}

// Whether it would show as a gain or a loss, were it left alone in its row.
static bool is_hot(const struct spot *spot)
{
	return spot->amounts.of[QUANTITY_MAJOR] ||
	       differ_beyond_noise(&spot->amounts, &(struct amounts){0});
}

static bool are_alike_in_heat(const struct spot *a, const struct spot *b)
{
	return is_hot(a) == is_hot(b) ? is_hot(a) : !differ_beyond_noise(&a->amounts, &b->amounts);
}

// Code of one size is taken to be the same code.
static bool may_be_one_place(const struct spot *a, const struct spot *b)
{
	return !a->code_bytes || a->code_bytes != b->code_bytes || a->code_offset == b->code_offset;
}

// For spots of different shapes: one may be the other, after a change to their function.
static bool may_be_same(const struct spot *a, const struct spot *b)
{
	return !a->is_instruction && may_be_one_place(a, b) && are_alike_in_heat(a, b);
}

// Spots that are sorted by position, on each side.
struct lineup {
	struct spot *spots;
	const uint32_t *of_side[MOST_COMPARED];
	size_t count[MOST_COMPARED];
};

static struct spot *spot_at(const struct lineup *lineup, size_t side, size_t index)
{
	return &lineup->spots[lineup->of_side[side][index]];
}

static void pair_up(const struct lineup *lineup, size_t first, size_t second)
{
	spot_at(lineup, 0, first)->partner = lineup->of_side[1][second];
	spot_at(lineup, 1, second)->partner = lineup->of_side[0][first];
}

// The most hot pairs win, and then those that are most alike. 0 if they are no pair.
static double worth_of_pair(const struct spot *a, const struct spot *b)
{
	if (a->shape != b->shape && !may_be_same(a, b))
		return 0;
	double shared = (double)MIN(major_weight(&a->amounts), major_weight(&b->amounts));
	double most = (double)MAX(major_weight(&a->amounts), major_weight(&b->amounts));
	double weight = is_hot(a) || is_hot(b) ? 1 : 1e-3;
	return weight * (1 + (a->shape == b->shape) * 0.25 + 0.25 * shared / (most + 1));
}

// Pairs spots without changing their order, as a diff pairs lines.
static void align(const struct lineup *lineup)
{
	size_t rows = lineup->count[0], columns = lineup->count[1], width = columns + 1;
	// The table is quadratic, so a huge family is left unpaired.
	if (!rows || !columns || rows * columns > MOST_ALIGNED_PAIRS)
		return;
	scoped_free double *best = xcalloc((rows + 1) * width, sizeof(*best));
	// Each cell is the best worth of pairing the spots from its row and column on.
	for (size_t i = rows; i-- > 0;) {
		spot_at(lineup, 0, i)->partner = NO_INDEX;
		for (size_t j = columns; j-- > 0;) {
			double *cell = &best[i * width + j];
			double paired = cell[width + 1] +
					worth_of_pair(spot_at(lineup, 0, i), spot_at(lineup, 1, j));
			*cell = MAX(paired, MAX(cell[1], cell[width]));
			spot_at(lineup, 1, j)->partner = NO_INDEX;
		}
	}
	for (size_t i = 0, j = 0; i < rows && j < columns;) {
		const double *cell = &best[i * width + j];
		if (*cell == cell[width]) {
			i++;
		} else if (*cell == cell[1]) {
			j++;
		} else {
			pair_up(lineup, i++, j++);
		}
	}
}

// Whether it has no partner but time, and the other side has such a spot too.
static bool has_rival(const struct lineup *lineup, const struct spot *spot, bool at_any_place)
{
	if (spot->partner != NO_INDEX || !is_hot(spot))
		return false;
	for (size_t i = 0; i < lineup->count[!spot->side]; i++) {
		const struct spot *other = spot_at(lineup, !spot->side, i);
		if (other->partner == NO_INDEX && are_alike_in_heat(spot, other) &&
		    (at_any_place || may_be_one_place(spot, other)))
			return true;
	}
	return false;
}

// What is left over on both sides at one position has not moved at all.
static void pair_unmoved_orphans(const struct lineup *lineup)
{
	for (size_t i = 0, j = 0; i < lineup->count[0] && j < lineup->count[1];) {
		struct spot *a = spot_at(lineup, 0, i), *b = spot_at(lineup, 1, j);
		if (a->position == b->position && !a->is_instruction && a->partner == NO_INDEX &&
		    b->partner == NO_INDEX)
			pair_up(lineup, i, j);
		i += a->position <= b->position;
		j += b->position <= a->position;
	}
}

// Where equal shapes leave some over on both sides, the function itself was changed.
static void align_changed(const struct lineup *family)
{
	bool is_changed = false;
	for (size_t side = 0; side < MOST_COMPARED; side++) {
		for (size_t i = 0; i < family->count[side] && !is_changed; i++)
			is_changed = has_rival(family, spot_at(family, side, i), true);
	}
	if (is_changed)
		align(family);
	pair_unmoved_orphans(family);
	for (size_t side = 0; side < MOST_COMPARED; side++) {
		for (size_t i = 0; i < family->count[side]; i++) {
			struct spot *spot = spot_at(family, side, i);
			spot->is_in_doubt = has_rival(family, spot, false);
		}
	}
}

struct classing {
	const struct spot *spots;
	bool by_shape;
};

static int compare_classes(const struct classing *classing, uint32_t left, uint32_t right)
{
	const struct spot *a = &classing->spots[left], *b = &classing->spots[right];
	return COMPARE(a->family, b->family)
		       ?: classing->by_shape ? COMPARE(a->shape, b->shape)
					     : 0;
}

static int compare_spots(const void *left, const void *right, void *context)
{
	const struct classing *classing = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return compare_classes(classing, a, b)
		       ?: COMPARE(classing->spots[a].side, classing->spots[b].side)
		       ?: COMPARE(classing->spots[a].position, classing->spots[b].position)
		       ?: COMPARE(a, b);
}

// A class is a family, or with `by_shape` its spots of one shape.
static void for_each_class(struct moves *moves, bool by_shape, void (*pair)(const struct lineup *))
{
	struct classing classing = {moves->spots.items, by_shape};
	size_t count = moves->spots.count;
	scoped_free uint32_t *order = xcalloc(count, sizeof(*order));
	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_spots, &classing);
	for (size_t first = 0, end = 0; first < count; first = end) {
		struct lineup lineup = {moves->spots.items, {&order[first]}};
		for (; end < count && !compare_classes(&classing, order[first], order[end]); end++)
			lineup.count[moves->spots.items[order[end]].side]++;
		lineup.of_side[1] = &order[first + lineup.count[0]];
		pair(&lineup);
	}
}

void moves_find(struct moves *moves, const struct grouping *grouping,
		const struct report_input inputs[MOST_COMPARED],
		const struct rows rows[MOST_COMPARED])
{
	for (uint32_t side = 0; side < MOST_COMPARED; side++) {
		const struct profile *profile = inputs[side].profile;
		scoped(survey) struct survey survey = {
			moves, side, profile,
			.code_bytes = xcalloc(profile->functions.count, sizeof(uint64_t))};
		survey_versions(&survey, inputs[!side].profile);
		vec_for_each(range, &profile->code_ranges)
			survey.code_bytes[range->function] += range->size;
		vec_for_each(omitted, &profile->omitted_code)
			survey.code_bytes[omitted->function] += omitted->bytes;
		vec_for_each(row, &rows[side].list)
			add_spots(&survey, grouping, row);
	}
	for_each_class(moves, true, align);
	for_each_class(moves, false, align_changed);
}

static uint32_t spot_of(const struct moves *moves, size_t side, const struct dimension *dimension,
			const char *label)
{
	return map_get(&moves->spot_by_label[side], hash_with(label, dimension->id));
}

// A pair goes by its earlier spot.
static uint64_t key_of(struct moves *moves, size_t side, const struct dimension *dimension,
		       const char *label)
{
	uint32_t spot = spot_of(moves, side, dimension, label);
	if (spot == MAP_NONE)
		return map_pair(0, intern_bytes(&moves->keys, label, strlen(label)));
	uint32_t partner = moves->spots.items[spot].partner;
	assert(partner == NO_INDEX || moves->spots.items[partner].side != side);
	return map_pair(1, MIN(spot, partner));
}

uint32_t moves_number(struct moves *moves, const struct grouping *grouping, size_t side,
		      struct view *view, const struct point *point, struct intern_pool *numbers)
{
	uint64_t key[MOST_DIMENSIONS];
	for (size_t i = 0; i < grouping->count; i++)
		key[i] = key_of(moves, side, grouping->by[i],
				dimension_label(grouping->by[i], view, point));
	return intern_bytes(numbers, key, grouping->count * sizeof(*key));
}

bool moves_leave_doubt(const struct moves *moves, const struct grouping *grouping, size_t side,
		       const struct row *row)
{
	for (size_t i = 0; i < grouping->count; i++) {
		const char *label = dimension_label(grouping->by[i], row->view, &row->point);
		uint32_t spot = spot_of(moves, side, grouping->by[i], label);
		if (spot != MAP_NONE && moves->spots.items[spot].is_in_doubt)
			return true;
	}
	return false;
}
