// What the collector and the counter library in a target exchange.
//
// The library asks about each module. The collector answers with a plan: a sealed memory file with
// a header, then its fixups, patches, origins and code. The library lays the code and the counters
// side by side near the module, patches the module, and sends the counters' memory file.
// Addresses are those of the module's ELF file; positions count from the start of the code.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define COUNTER_LIBRARY "libkelvin-counter.so"

// The memory file of the code is named this, then "PLAN-BIAS" in hexadecimal. Its mapping thus
// tells the sampler all it needs, in forked children too.
#define TRAMPOLINES_NAME "kelvin-trampolines-"

enum {
	PATCH_BYTES = 5,
	// Counters come in blocks. A block has one page for each shard, so that CPUs share no line.
	COUNTER_PAGE_BYTES = 4096,
	COUNTERS_PER_PAGE = COUNTER_PAGE_BYTES / sizeof(uint64_t),
	MOST_COUNTER_SHARDS = 64,
};

enum count_message_type {
	COUNT_ASK,     // answered by a count_answer, and the plan if there is one
	COUNT_STARTED, // comes with the counters; also sent by a forked child, for counters of its
		       // own
	COUNT_FAILED,
	COUNT_ESCAPES, // comes with a program that the sender is about to start without the library
};

enum count_failure {
	COUNT_NO_MEMORY,
	COUNT_NO_ROOM,
	COUNT_CODE_DIFFERS,
	COUNT_CODE_PROTECTED,
	COUNT_THREADS_RUN,
	COUNT_SHADOW_STACK,
	COUNT_NO_LOAD_HOOK, // of no plan
	COUNT_FAILURES
};

struct count_message {
	uint64_t token; // from an answer: shows that a sender who has ended since was a target
	int64_t time_ns;
	uint32_t type;
	uint32_t plan, failure;
	// Of a question:
	uint8_t is_program;
	uint8_t is_late;  // constructors have run already
	uint64_t address; // in the process, of some of the module's code
	char name[256];	  // the file's, as it was loaded; in a notice, the program's
};

struct count_answer {
	uint64_t token;
	uint32_t plan; // 0 for none
};

// The channel's options.
enum { COUNT_LIBRARIES = 1 };

struct plan_header {
	uint32_t fixup_count, patch_count, origin_count;
	uint32_t code_bytes; // its first word is for the address of the counting routine
	uint32_t counter_bytes, shard_count;
};

// A place in the code that refers to the module.
struct plan_fixup {
	int64_t address;
	uint32_t position;
	uint32_t is_absolute; // 64 bits; or else 32, from their own end
};

// Five bytes of the module that become an opcode and the distance to `position`.
struct plan_patch {
	uint32_t address, position;
	uint8_t opcode, before[PATCH_BYTES];
};

// From `position` on, a thread is as if it stood at `address`, but has pushed more.
struct plan_origin {
	uint32_t position, address, pushed_bytes;
};

// A vector, for the macros of base/vec.h.
struct plan_origins {
	struct plan_origin *items;
	size_t count, capacity;
};

// The origins are sorted, and the first is at position 0.
static inline const struct plan_origin *plan_origin_at(const struct plan_origin *origins,
						       size_t count, uint64_t position)
{
	while (count > 1) {
		size_t half = count / 2;
		origins += origins[half].position <= position ? half : 0;
		count -= half;
	}
	return origins;
}

static inline size_t whole_pages(size_t bytes)
{
	return (bytes + COUNTER_PAGE_BYTES - 1) / COUNTER_PAGE_BYTES * COUNTER_PAGE_BYTES;
}
