// What is in force at a moment, out of all that came before: the pause, the mark, the tasks and
// frames that are open, and the latest value of each counter and name of an object.
#pragma once

#include "base/vec.h"
#include "store/trace/record.h"

// Zero is ready.
struct standing {
	VEC(struct trace_annotation) annotations;
	bool is_paused;
	uint64_t changed_ns, paused_ns, marked_ns;
	char *mark; // or NULL
};

void standing_deinit(struct standing *standing);

// Takes a change of state or an annotation, in any order of time.
void standing_add(struct standing *standing, const struct trace_record *record);

// Of the annotations up to `until_ns`, keeps those that are in force then, in their order.
void standing_reduce(struct standing *standing, uint64_t until_ns,
		     uint32_t (*process_of)(const void *context, uint32_t thread),
		     const void *context);
// Gives the states that bring about the present pause and mark, and returns how many there are.
size_t standing_states(const struct standing *standing, struct trace_state states[2]);

// Equal for the annotations of which a later one may end or replace an earlier one.
uint64_t annotation_chain(const struct trace_annotation *annotation, uint32_t process);
