#include "base/map.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>

void map_deinit(struct map *map)
{
	free(map->slots);
	*map = (struct map){0};
}

static size_t home_of(const struct map *map, uint64_t key)
{
	return hash_u64(key) & (map->capacity - 1);
}

// The key's slot, or the empty one where it would go.
static struct map_slot *probe(const struct map *map, uint64_t key)
{
	size_t at = home_of(map, key);
	while (map->slots[at].value != MAP_NONE && map->slots[at].key != key)
		at = (at + 1) & (map->capacity - 1);
	return &map->slots[at];
}

static void grow(struct map *map)
{
	struct map old = *map;
	map->capacity = old.capacity ? 2 * old.capacity : 16;
	map->slots = xreallocarray(NULL, map->capacity, sizeof(*map->slots));
	memset(map->slots, 0xff, map->capacity * sizeof(*map->slots));
	for (size_t i = 0; i < old.capacity; i++) {
		if (old.slots[i].value != MAP_NONE)
			*probe(map, old.slots[i].key) = old.slots[i];
	}
	free(old.slots);
}

static struct map_slot *claim(struct map *map, uint64_t key, uint32_t fresh)
{
	if (map->count * 4 >= map->capacity * 3)
		grow(map);
	struct map_slot *slot = probe(map, key);
	if (slot->value == MAP_NONE) {
		*slot = (struct map_slot){key, fresh};
		map->count++;
	}
	return slot;
}

uint32_t map_get(const struct map *map, uint64_t key)
{
	return map->capacity ? probe(map, key)->value : MAP_NONE;
}

void map_put(struct map *map, uint64_t key, uint32_t value)
{
	claim(map, key, value)->value = value;
}

uint32_t map_intern(struct map *map, uint64_t key, uint32_t fresh)
{
	return claim(map, key, fresh)->value;
}

void map_remove(struct map *map, uint64_t key)
{
	if (map_get(map, key) == MAP_NONE)
		return;
	size_t mask = map->capacity - 1, hole = (size_t)(probe(map, key) - map->slots);
	// Later entries of the cluster move back over the hole, so that no tombstones build up.
	for (size_t at = (hole + 1) & mask; map->slots[at].value != MAP_NONE;
	     at = (at + 1) & mask) {
		if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].value = MAP_NONE;
	map->count--;
}

struct map_slot *map_next(const struct map *map, const struct map_slot *after)
{
	for (size_t at = after ? (size_t)(after - map->slots) + 1 : 0; at < map->capacity; at++) {
		if (map->slots[at].value != MAP_NONE)
			return &map->slots[at];
	}
	return NULL;
}

void map_renumber(struct map *map, const uint32_t *moved)
{
	struct map kept = {0};
	map_for_each(slot, map) {
		if (moved[slot->value] != MAP_NONE)
			map_put(&kept, slot->key, moved[slot->value]);
	}
	map_deinit(map);
	*map = kept;
}
