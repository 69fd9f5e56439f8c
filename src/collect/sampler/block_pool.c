#include "collect/sampler/block_pool.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { LEAST_BLOCK_BYTES = 128 };

// The memory follows it.
struct block {
	struct block *next;	       // while it is free
	_Atomic(struct block *) *home; // NULL if it is from malloc
};

void block_pool_init(struct block_pool *pool, size_t most_bytes)
{
	void *region = mmap(NULL, most_bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	*pool = (struct block_pool){0};
	if (region == MAP_FAILED)
		return;
	// To clear a huge page takes longer than a turn on the CPU.
	madvise(region, most_bytes, MADV_NOHUGEPAGE);
	pool->region = region;
	pool->region_bytes = most_bytes;
}

void block_pool_deinit(struct block_pool *pool)
{
	if (pool->region)
		munmap(pool->region, pool->region_bytes);
}

static struct block *take_block(struct block_pool *pool, size_t bytes)
{
	size_t size = 0, size_bytes = LEAST_BLOCK_BYTES;
	for (; size_bytes < bytes; size_bytes *= 2)
		size++;
	if (size >= BLOCK_SIZES)
		return NULL;
	struct block *block = pool->spare[size] ?: atomic_exchange(&pool->freed[size], NULL);
	if (block) {
		pool->spare[size] = block->next;
	} else if (pool->used_bytes + size_bytes <= pool->region_bytes) {
		block = (struct block *)(void *)(pool->region + pool->used_bytes);
		block->home = &pool->freed[size];
		pool->used_bytes += size_bytes;
	}
	return block;
}

void *block_alloc(struct block_pool *pool, size_t bytes)
{
	bytes += sizeof(struct block);
	struct block *block = pool ? take_block(pool, bytes) : NULL;
	if (!block) {
		block = xmalloc(bytes);
		block->home = NULL;
	}
	return block + 1;
}

void block_free(void *memory)
{
	if (!memory)
		return;
	struct block *block = (struct block *)memory - 1;
	if (!block->home) {
		free(block);
		return;
	}
	// The owner takes the whole list at once, so no block can leave and return unnoticed.
	block->next = *block->home;
	while (!atomic_compare_exchange_weak(block->home, &block->next, block))
		continue;
}
