/* Frames that the kernel's copy of a stack does not get past, under callers that change every 100
 * us. The second argument chooses one:
 *   array   128 KB, which only a frame pointer leads past
 *   hole    40 KB, of which only the ends are ever touched
 *   brief   256 KB in a leaf, which returns long before its stack is read
 * Right answer: leaf_a only under caller_a, leaf_b under caller_b, and brief_leaf under
 * main > save > compress. */
#include "truth.h"
#include <pthread.h>
#include <string.h>

typedef void leaf(uint64_t n);
typedef void middle(leaf *work, uint64_t n);

NAMED void leaf_a(uint64_t n)
{
	BURN(n);
}

NAMED void leaf_b(uint64_t n)
{
	BURN(n);
}

#define LARGE_FRAME(name, bytes)                                                                   \
	NAMED void name(leaf *work, uint64_t n)                                                    \
	{                                                                                          \
		char room[bytes];                                                                  \
		KEEP(&room[0]);                                                                    \
		work(n);                                                                           \
		KEEP(&room[0]);                                                                    \
	}

LARGE_FRAME(array, 128 << 10)
LARGE_FRAME(hole, 40 << 10)

NAMED void caller_a(middle *frame, uint64_t n)
{
	frame(leaf_a, n);
	NO_TAIL();
}

NAMED void caller_b(middle *frame, uint64_t n)
{
	frame(leaf_b, n);
	NO_TAIL();
}

NAMED void *alternate(void *frame)
{
	for (long i = scaled(5000); i > 0; i--)
		(i % 2 ? caller_a : caller_b)((middle *)frame, spins(100e-6));
	return NULL;
}

NAMED void brief_leaf(uint64_t n)
{
	char room[256 << 10];
	KEEP(&room[0]);
	/* Like real code, it has many addresses, each of which is seldom sampled. */
	for (uint64_t i = n / 200 + 1; i > 0; i--)
		__asm__ volatile(".rept 2000; nop; .endr");
}

/* It leaves through a pointer, and so might lead to any function. */
static leaf *volatile releaser = leaf_a;
NAMED void release(uint64_t n)
{
	releaser(n);
}

NAMED void compress(uint64_t n)
{
	brief_leaf(n);
	release(n);
	NO_TAIL();
}

/* It returns to where compress() does, and leaves the slots below as they were. */
NAMED void other_work(uint64_t n)
{
	BURN(n);
}

static leaf *volatile chosen = other_work;
NAMED void save(uint64_t n)
{
	compress(n);
	NO_TAIL();
}

NAMED void tidy(uint64_t n)
{
	chosen(n);
	NO_TAIL();
}

int main(int argc, char **argv)
{
	truth_init(2, argv);
	const char *kind = argc > 2 ? argv[2] : "";
	pthread_t thread;
	if (strcmp(kind, "array") == 0)
		alternate((void *)array);
	/* A new thread's stack has never been touched. */
	if (strcmp(kind, "hole") == 0) {
		CHECK(pthread_create(&thread, NULL, alternate, (void *)hole) == 0);
		CHECK(pthread_join(thread, NULL) == 0);
	}
	for (long i = strcmp(kind, "brief") == 0 ? scaled(20000) : 0; i > 0; i--) {
		save(spins(10e-6));
		tidy(spins(10e-6));
	}
	return truth_done();
}
