// A hash map from 64-bit keys to 32-bit values, usually indexes into a vector. Zero is an empty
// map.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// What a missing key reads as; it cannot be stored.
#define MAP_NONE UINT32_MAX

struct map_slot {
	uint64_t key;
	uint32_t value;
} __attribute__((packed, aligned(4)));

struct map {
	struct map_slot *slots;
	size_t count, capacity;
};

void map_deinit(struct map *map);

uint32_t map_get(const struct map *map, uint64_t key);
void map_put(struct map *map, uint64_t key, uint32_t value);
// The key's value. A missing key is first given `fresh`, so a result of `fresh` means it was new.
uint32_t map_intern(struct map *map, uint64_t key, uint32_t fresh);
void map_remove(struct map *map, uint64_t key);
// Where the values are indexes: `moved` has the new one for each, or MAP_NONE to drop its key.
void map_renumber(struct map *map, const uint32_t *moved);

// `slot` is declared as a pointer to each entry in turn, in no order. Only values may change.
#define map_for_each(slot, map)                                                                    \
	for (struct map_slot * (slot) = map_next(map, NULL); (slot); (slot) = map_next(map, slot))
struct map_slot *map_next(const struct map *map, const struct map_slot *after);

static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

static inline uint64_t hash_u64(uint64_t value)
{
	value = (value ^ value >> 32) * 0x9e3779b97f4a7c15;
	return value ^ value >> 29;
}
