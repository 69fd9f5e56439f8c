#include "query/tallies.h"

#include "base/macros.h"

void tallies_deinit(struct tallies *tallies)
{
	vec_for_each(of_bin, &tallies->dense)
		free(*of_bin);
	vec_deinit(&tallies->dense);
	vec_deinit(&tallies->sparse);
	for (size_t category = 0; category < TALLY_CATEGORIES; category++)
		map_deinit(&tallies->sparse_by_context_and_bin[category]);
}

void tallies_add(struct tallies *tallies, struct keyed_tally more)
{
	if (more.context < tallies->most_dense) {
		size_t index = (size_t)more.context * TALLY_CATEGORIES + more.category;
		vec_resize(&tallies->dense, MAX(tallies->dense.count, index + 1));
		struct tally **of_bin = &tallies->dense.items[index];
		*of_bin = *of_bin ?: xcalloc(tallies->bin_count, sizeof(**of_bin));
		tally_add(&(*of_bin)[more.bin], more.tally);
		return;
	}
	uint32_t index =
		map_intern(&tallies->sparse_by_context_and_bin[more.category],
			   map_pair(more.context, more.bin), (uint32_t)tallies->sparse.count);
	if (index == tallies->sparse.count)
		vec_push(&tallies->sparse, more);
	else
		tally_add(&tallies->sparse.items[index].tally, more.tally);
}

static int compare_tallies(const void *left, const void *right)
{
	const struct keyed_tally *a = left, *b = right;
	return COMPARE(map_pair(a->context, a->bin), map_pair(b->context, b->bin));
}

bool tallies_visit(struct tallies *tallies, bool (*visit)(void *visitor, struct keyed_tally tally),
		   void *visitor)
{
	for (size_t index = 0; index < tallies->dense.count; index++) {
		const struct tally *of_bin = tallies->dense.items[index];
		struct keyed_tally next = {index / TALLY_CATEGORIES,
					   .category = index % TALLY_CATEGORIES};
		for (; of_bin && next.bin < tallies->bin_count; next.bin++) {
			next.tally = of_bin[next.bin];
			if ((next.tally.samples || next.tally.weight) && !visit(visitor, next))
				return false;
		}
	}
	vec_sort(&tallies->sparse, compare_tallies);
	vec_for_each(next, &tallies->sparse) {
		if (!visit(visitor, *next))
			return false;
	}
	return true;
}
