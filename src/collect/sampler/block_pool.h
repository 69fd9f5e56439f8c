// Memory that one thread allocates and any thread frees, without a lock. malloc takes the lock of
// the address space whenever its heap grows, and so can wait for a thread that has no CPU.
#pragma once

#include <stdatomic.h>
#include <stddef.h>

enum { BLOCK_SIZES = 12 };

struct block_pool {
	char *region;
	size_t region_bytes, used_bytes;
	struct block *spare[BLOCK_SIZES];	    // its owner's
	_Atomic(struct block *) freed[BLOCK_SIZES]; // by any thread
};

// Only the pages that are used take memory.
void block_pool_init(struct block_pool *pool, size_t most_bytes);
// Its blocks must have been freed.
void block_pool_deinit(struct block_pool *pool);

// Falls back on malloc if the pool is NULL or used up.
void *block_alloc(struct block_pool *pool, size_t bytes);
void block_free(void *memory);
