#include "store/result/tighten.h"

#include "base/cleanup.h"
#include "store/result/column.h"

// Up to these, it takes some tens of milliseconds.
enum { MOST_TIGHTENED_SAMPLES = 1 << 16, MOST_TIGHTENED_STACKS = 1 << 18 };

static uint64_t new_index(void *indexes, uint64_t stack)
{
	return ((const uint32_t *)indexes)[stack];
}

// Numbers the stacks depth first, so that most come right after their parents. Callees keep their
// order, and the reserved stacks their indexes.
static void order_stacks(struct profile *profile, uint32_t *indexes)
{
	size_t count = profile->stacks.count;
	scoped_free struct stack *old = xmemdup(profile->stacks.items, count * sizeof(*old));
	scoped_free uint32_t *below = xcalloc(count, sizeof(*below));
	for (size_t i = count; i-- > RESERVED_STACKS;)
		below[old[i].parent] += below[i] + 1;
	scoped_free uint32_t *next_free = xcalloc(count, sizeof(*next_free));
	for (uint32_t i = 0, taken = RESERVED_STACKS; i < RESERVED_STACKS; taken += below[i++]) {
		indexes[i] = i;
		next_free[i] = taken;
	}
	for (size_t i = RESERVED_STACKS; i < count; i++) {
		indexes[i] = next_free[old[i].parent];
		next_free[old[i].parent] += below[i] + 1;
		next_free[i] = indexes[i] + 1;
		profile->stacks.items[indexes[i]] =
			(struct stack){indexes[old[i].parent], old[i].frame};
	}
}

struct error *profile_tighten(struct profile *profile)
{
	if (profile_count_samples(profile) > MOST_TIGHTENED_SAMPLES ||
	    profile->stacks.count > MOST_TIGHTENED_STACKS)
		return NULL;
	scoped_free uint32_t *indexes = xcalloc(profile->stacks.count, sizeof(*indexes));
	order_stacks(profile, indexes);
	vec_for_each(stream, &profile->streams) {
		TRY(samples_map_column(profile, &stream->samples, COLUMN_STACK, new_index,
				       indexes));
		vec_for_each(chunk, &stream->samples.chunks) {
			for (size_t column = 0; column < SAMPLE_COLUMNS; column++)
				repack_tightly(&chunk->columns[column]);
		}
	}
	if (profile->code_chunks.count == 1)
		repack_tightly(&profile->code_chunks.items->packed);
	return NULL;
}
