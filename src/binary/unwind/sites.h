// What a walk needs to know about each pc, worked out once and kept by the walker.
#pragma once

#include "binary/unwind/walk.h"

enum { CACHED_SITES = 1 << 14, SITES_PER_SET = 4 };

// Describes a site, and puts it first in its set.
const struct pc_site *add_site(struct walker *walker, struct pc_site *set,
			       const struct code_space *space, uint64_t pc, bool is_return);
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

// Describing a site again costs as much as a whole stack, so those that collide are kept.
static inline const struct pc_site *site_at(struct walker *walker, const struct code_space *space,
					    uint64_t pc, bool is_return)
{
	size_t sets = CACHED_SITES / SITES_PER_SET;
	struct pc_site *set = &walker->cache[hash_u64(pc + space->version) % sets * SITES_PER_SET];
	for (size_t i = 0; i < SITES_PER_SET; i++) {
		if (site_is(&set[i], space->version, pc, is_return))
			return &set[i];
	}
	return add_site(walker, set, space, pc, is_return);
}

// A process can hold both 32-bit and 64-bit code, and the rules of one mean nothing to the other.
static inline bool is_of_other_mode(const struct pc_site *site, const struct unwind_arch *arch)
{
	return site->table && site->table->arch != arch;
}
