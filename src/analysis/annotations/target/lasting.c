#include "analysis/annotations/target/lasting.h"

#include "base/macros.h"
#include "base/map.h"
#include "target/runtime/keep_errno.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum { BUCKETS = 1 << 15, BLOCK_BYTES = 256 << 10, MOST_BYTES = 128 << 20 };

// The key follows the object.
struct lasting_entry {
	struct lasting_entry *next;
	uint64_t hash;
	struct lasting_key key;
	uint64_t object[];
};

struct block {
	size_t size;
	atomic_size_t used;
};

static _Atomic(struct lasting_entry *) buckets[BUCKETS];
static _Atomic(struct block *) current_block;
static atomic_size_t total_bytes;

static void *allocate(size_t size)
{
	size = (size + 7) & ~(size_t)7;
	struct block *block = current_block;
	size_t at = block ? atomic_fetch_add(&block->used, size) : 0;
	if (block && at + size <= block->size)
		return (char *)block + at;

	KEEP_ERRNO;
	size_t block_bytes = MAX(sizeof(*block) + size, (size_t)BLOCK_BYTES);
	if (total_bytes + block_bytes > MOST_BYTES)
		return NULL;
	block = mmap(NULL, block_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (block == MAP_FAILED)
		return NULL;
	total_bytes += block_bytes;
	*block = (struct block){block_bytes, sizeof(*block) + size};
	current_block = block;
	return block + 1;
}

static uint64_t hash_of(struct lasting_key key)
{
	const unsigned char *next = key.bytes, *end = next + key.size;
	uint64_t hash = key.kind, word;
	for (; end - next >= (ptrdiff_t)sizeof(word); next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		hash = hash_u64(hash ^ word);
	}
	for (word = 1; next < end; next++)
		word = word << 8 | *next;
	return hash_u64(hash ^ word);
}

static void *search(struct lasting_entry *entry, uint64_t hash, struct lasting_key key)
{
	for (; entry; entry = entry->next) {
		if (entry->hash == hash && entry->key.kind == key.kind &&
		    entry->key.size == key.size &&
		    memcmp(entry->key.bytes, key.bytes, key.size) == 0)
			return entry->object;
	}
	return NULL;
}

void *lasting_find(struct lasting_key key)
{
	uint64_t hash = hash_of(key);
	return search(buckets[hash % BUCKETS], hash, key);
}

void *lasting_get(struct lasting_key key, size_t object_bytes, lasting_builder *build)
{
	uint64_t hash = hash_of(key);
	_Atomic(struct lasting_entry *) *bucket = &buckets[hash % BUCKETS];
	struct lasting_entry *first = *bucket;
	void *found = search(first, hash, key);
	struct lasting_entry *entry =
		found ? NULL : allocate(sizeof(*entry) + object_bytes + key.size + 1);
	if (!entry)
		return found;
	key.bytes = memcpy((char *)entry->object + object_bytes, key.bytes, key.size);
	*entry = (struct lasting_entry){first, hash, key};
	if (build)
		build(entry->object, key.bytes);
	while (!atomic_compare_exchange_weak(bucket, &entry->next, entry)) {
		found = search(entry->next, hash, key);
		if (found)
			return found;
	}
	return entry->object;
}
