// Moves the blame for a lock from the function that wraps its release to the one that held it.
#include "analysis/waits/finalize/episodes.h"
#include "base/cleanup.h"
#include "base/macros.h"

#include <fnmatch.h>

// Shell patterns, for names in any case.
static const char *const wrappers[] = {
	// The standard libraries of C++ and Rust, and others that bring locks.
	"std::*",
	"<std::*",
	"core::*",
	"<core::*",
	"alloc::*",
	"<alloc::*",
	"* as core::ops::drop::*",
	"__gthread*",
	"__libcpp_*",
	"__gnu_cxx::*",
	"*lock_api::*",
	"*parking_lot*::*",
	"boost::*mutex*",
	"boost::*lock*",
	"absl::*mutex*",
	"gomp_critical*_end",
	"gomp_atomic_end",
	"gomp_mutex_*",
	"omp_unset_*lock*",
	"__kmpc_end_critical",
	"__kmp*release_*lock*",
	"pythread_release_lock",
	// What anybody calls one.
	"*unlock",
	"*unlock_shared",
	"*unlock_slow",
	"*unlockinternal",
	"*::~*guard",
	"*::~*guard<*",
	"*::~*locker",
	"*::~*locker<*",
	"*::~*mutexlock",
	"*::~*scopedlock",
	"*::~*autolock",
	"*::~*_lock",
	"*::~lock",
};

struct unwrapping {
	struct profile *profile;
	struct map *holder_by_stack;
};

static bool is_wrapper(const struct profile *profile, uint32_t scope)
{
	const char *name = profile->functions.items[profile->scopes.items[scope].function].name;
	for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
		if (fnmatch(wrappers[i], name, FNM_CASEFOLD) == 0)
			return true;
	}
	return false;
}

// Moves to where the wrappers were inlined. False if the frame holds nothing else.
static bool step_out_of_wrappers(const struct profile *profile, struct frame *frame)
{
	while (is_wrapper(profile, frame->scope)) {
		const struct scope *scope = &profile->scopes.items[frame->scope];
		if (scope->parent == NO_INDEX)
			return false;
		frame->scope = scope->parent;
		frame->source_file = scope->source_file;
		frame->line = scope->line;
	}
	return true;
}

static uint32_t find_holder(struct profile *profile, uint32_t release)
{
	for (uint32_t stack = release; stack >= RESERVED_STACKS;) {
		struct stack last = profile->stacks.items[stack];
		struct frame frame = profile->frames.items[last.frame];
		if (!is_wrapper(profile, frame.scope))
			return stack;
		if (step_out_of_wrappers(profile, &frame)) {
			last.frame = (uint32_t)vec_push(&profile->frames, frame);
			return (uint32_t)vec_push(&profile->stacks, last);
		}
		stack = last.parent;
	}
	return release;
}

static uint64_t holder_of(void *context, uint64_t release)
{
	struct unwrapping *u = context;
	if (map_get(u->holder_by_stack, release) == MAP_NONE)
		map_put(u->holder_by_stack, release, find_holder(u->profile, (uint32_t)release));
	return map_get(u->holder_by_stack, release);
}

struct error *blame_callers_of_wrappers(struct profile *profile)
{
	scoped(map) struct map holder_by_stack = {0};
	struct unwrapping u = {profile, &holder_by_stack};
	struct stream *blame = (struct stream *)profile_stream(profile, blame_stream.name);
	return blame ? samples_map_column(profile, &blame->samples, COLUMN_STACK, holder_of, &u)
		     : NULL;
}
