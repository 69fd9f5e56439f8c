// What a walk needs to know about each pc, worked out once and kept by the walker.
#pragma once

#include "base/macros.h"
#include "binary/unwind/walk.h"

enum { SITE_PLACE_BITS = 14, SITE_SETS = 1 << 13, SITES_PER_SET = 4 };

// The target empties the CPU's caches between rounds, so each page and line that a walk touches is
// dear. Sites lie in the order in which they were met, which keeps those of a stack together, and
// the newest replaces the oldest.
struct site_cache {
	// Each has a site's place in its low bits, and some of its hash in the rest.
	uint32_t sets[SITE_SETS][SITES_PER_SET];
	uint32_t next_place, used_places;
	uint32_t regrets; // sites that were wanted again, since the first place was last taken
	struct pc_site sites[1 << SITE_PLACE_BITS];
};

// Describes a site, and puts it first in its set.
const struct pc_site *add_site(struct walker *walker, const struct code_space *space, uint64_t pc,
			       bool is_return);
// The row that the instructions give, whatever the file says.
struct unwind_row derive_row(const struct pc_site *site);
// Whether the site's call is of a callee whose row `rewrites_frame`, and was not put there by it.
bool is_call_of_unwinder(const struct pc_site *site, const struct pc_site *callee);
// Whether a call returns to the site; if `wary`, one that can reach the callee.
bool can_be_caller(const struct pc_site *site, const struct pc_site *callee, bool wary);

static inline bool site_is(const struct pc_site *site, uint64_t version, uint64_t pc,
			   bool is_return)
{
	return site->pc == pc && site->version == version && site->is_return == is_return;
}

static inline uint32_t *site_set_of(struct site_cache *cache, uint64_t version, uint64_t pc,
				    bool is_return, uint32_t *tag)
{
	// Versions count up, and must not make up for a small difference of pcs.
	uint64_t hash = hash_u64(pc + (version << 40) + ((uint64_t)is_return << 63));
	*tag = (uint32_t)(hash >> 32) >> SITE_PLACE_BITS << SITE_PLACE_BITS;
	return cache->sets[hash % SITE_SETS];
}

// Describing a site again costs as much as a whole stack, so those that collide are kept.
static inline const struct pc_site *site_at(struct walker *walker, const struct code_space *space,
					    uint64_t pc, bool is_return)
{
	struct site_cache *cache = walker->cache;
	uint32_t tag;
	const uint32_t *set = site_set_of(cache, space->version, pc, is_return, &tag);
	for (size_t i = 0; i < SITES_PER_SET; i++) {
		uint32_t place = set[i] ^ tag;
		if (place < COUNT_OF(cache->sites) &&
		    site_is(&cache->sites[place], space->version, pc, is_return))
			return &cache->sites[place];
	}
	return add_site(walker, space, pc, is_return);
}

// A process can hold both 32-bit and 64-bit code, and the rules of one mean nothing to the other.
static inline bool is_of_other_mode(const struct pc_site *site, const struct unwind_arch *arch)
{
	return site->table && site->table->arch != arch;
}
