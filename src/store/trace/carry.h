// What a ring buffer carries from one segment into the next, so that the earlier can be dropped:
// the facts, the running totals, all that is in force, and the definitions that are still in use.
#pragma once

#include "base/map.h"
#include "store/trace/standing.h"

// Zero is ready.
struct carry {
	VEC(struct trace_record) records; // of the kinds that are not below, each the latest
	struct map record_by_key;
	VEC(struct trace_symbol) symbols;
	VEC(struct trace_frame) frames;
	VEC(struct trace_stack) stacks;
	struct standing standing;
	uint64_t alive_ns;
	size_t reduced_annotations, swept_bytes;
	struct map marks, kept; // by kind and id: for the next sweep, and of the last
};

void carry_deinit(struct carry *carry);

// Sees each record that is written.
void carry_note(struct carry *carry, const struct trace_record *record);
// Says that later records may refer to this.
void carry_keep(struct carry *carry, enum trace_kind kind, uint32_t id);
// Drops all else but what those refer to. Every annotation up to `until_ns` must have been noted.
void carry_sweep(struct carry *carry, uint64_t until_ns);
bool carry_has_kept(const struct carry *carry, enum trace_kind kind, uint32_t id);
// Whether it has grown so much that a sweep is due.
bool carry_is_crowded(const struct carry *carry);

// Gives its records, each after those that it refers to.
void carry_restate(const struct carry *carry,
		   void (*write)(void *context, const struct trace_record *record), void *context);
