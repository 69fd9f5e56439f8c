#include "finalize/layer.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/sort.h"

void layer_deinit(struct layer *layer)
{
	vec_deinit(&layer->stretches);
	vec_deinit(&layer->first_of_owner);
}

void layer_add(struct layer *layer, struct stretch stretch)
{
	if (stretch.begin_ns < stretch.end_ns)
		vec_push(&layer->stretches, stretch);
}

static int compare_stretches(const void *left, const void *right)
{
	const struct stretch *a = left, *b = right;
	return COMPARE(a->owner, b->owner) ?: COMPARE(a->begin_ns, b->begin_ns)
		       ?: COMPARE(b->end_ns, a->end_ns);
}

struct flattening {
	struct layer *flat;
	VEC(struct stretch) open; // the top one last
	uint64_t done_ns;
};

// Gives the time up to then to the stretch on top, and to the one below it when that has ended.
static void flatten_until(struct flattening *f, uint64_t time_ns)
{
	while (f->open.count && f->done_ns < time_ns) {
		struct stretch top = vec_last(&f->open);
		f->open.count -= top.end_ns <= time_ns;
		top.begin_ns = f->done_ns;
		top.end_ns = MIN(top.end_ns, time_ns);
		layer_add(f->flat, top);
		f->done_ns = MAX(f->done_ns, top.end_ns);
	}
	f->done_ns = time_ns;
}

void layer_flatten(struct layer *layer)
{
	scoped(layer) struct layer nested = *layer;
	*layer = (struct layer){0};
	vec_sort_stable(&nested.stretches, compare_stretches);
	struct flattening f = {layer};
	vec_for_each(stretch, &nested.stretches) {
		if (stretch->owner >= layer->first_of_owner.count)
			flatten_until(&f, UINT64_MAX);
		while (stretch->owner >= layer->first_of_owner.count)
			vec_push(&layer->first_of_owner, layer->stretches.count);
		flatten_until(&f, stretch->begin_ns);
		vec_push(&f.open, *stretch);
	}
	flatten_until(&f, UINT64_MAX);
	vec_push(&layer->first_of_owner, layer->stretches.count);
	vec_deinit(&f.open);
}

struct owned_stretches layer_stretches_of(const struct layer *layer, uint32_t owner)
{
	if ((size_t)owner + 1 >= layer->first_of_owner.count)
		return (struct owned_stretches){0};
	const size_t *first = &layer->first_of_owner.items[owner];
	return (struct owned_stretches){&layer->stretches.items[first[0]], first[1] - first[0]};
}

uint32_t layer_at(const struct layer *layer, uint32_t owner, uint64_t time_ns, uint64_t *until_ns)
{
	struct owned_stretches own = layer_stretches_of(layer, owner);
	size_t ended = vec_count_at_most(&own, end_ns, time_ns);
	if (ended == own.count)
		return 0;
	const struct stretch *next = &own.items[ended];
	bool is_open = next->begin_ns <= time_ns;
	if (until_ns)
		*until_ns = MIN(*until_ns, is_open ? next->end_ns : next->begin_ns);
	return is_open ? next->value : 0;
}
