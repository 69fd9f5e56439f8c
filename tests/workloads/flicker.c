/* Traps stacks stitched from a thread that has moved on. The callers change every 100 us above a
 * frame too large to copy, and nothing but the leaf tells them apart: first evenly, then 19:1, and
 * then above recursion of varying depth.
 * Right answer: leaf_a only ever under caller_a, and leaf_b under caller_b; or a cut stack. */
#include "truth.h"

typedef void leaf(uint64_t n);
typedef void middle(leaf *work, uint64_t n, int depth);

NAMED void leaf_a(uint64_t n)
{
	BURN(n);
}

NAMED void leaf_b(uint64_t n)
{
	BURN(n);
}

#define LARGE_FRAME(name, bytes)                                                                   \
	NAMED void name(leaf *work, uint64_t n, int depth)                                         \
	{                                                                                          \
		char room[bytes];                                                                  \
		KEEP(&room[0]);                                                                    \
		if (depth)                                                                         \
			name(work, n, depth - 1);                                                  \
		else                                                                               \
			work(n);                                                                   \
		KEEP(&room[0]);                                                                    \
	}

LARGE_FRAME(even_frame, 256 << 10)
LARGE_FRAME(skewed_frame, 256 << 10)
LARGE_FRAME(recursive_frame, 1 << 10)

NAMED void caller_a(middle *frame, uint64_t n, int depth)
{
	frame(leaf_a, n, depth);
	NO_TAIL();
}

NAMED void caller_b(middle *frame, uint64_t n, int depth)
{
	frame(leaf_b, n, depth);
	NO_TAIL();
}

static void alternate(middle *frame, long calls, int one_b_in, int deepest)
{
	for (long i = scaled(calls); i > 0; i--) {
		int depth = deepest ? deepest / 2 + (int)(i / 40 * 7919 % (deepest / 2)) : 0;
		(i % one_b_in ? caller_a : caller_b)(frame, spins(100e-6), depth);
	}
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	alternate(even_frame, 2500, 2, 0);
	alternate(skewed_frame, 16000, 20, 0);
	alternate(recursive_frame, 3500, 2, 400);
	return truth_done();
}
