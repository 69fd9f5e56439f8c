#include "analysis/cpu/effort.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "binary/isa/isa.h"

#include <fnmatch.h>

enum verdict {
	IS_WORK, // also where no rule matches
	IS_SPIN,
	IS_OVERHEAD,
	// Spin if the function has a spin-wait instruction or its caller spins; otherwise overhead.
	// That needs no names, which distributions strip from these libraries.
	IS_RUNTIME,
	AS_CALLER,
	YIELDS,	  // spin if a runtime called it
	IS_SETUP, // overhead, and so is all that it calls
};

// Stands for EFFORT_OVERHEAD under IS_SETUP, until all stacks have their effort.
enum { EFFORT_OF_SETUP = EFFORT_OVERHEAD + 1 };

// Shell patterns. The first rule that matches counts.
static const struct rule {
	const char *module, *function;
	enum verdict verdict;
} rules[] = {
	{"libc[.-]*", "*pthread_spin_lock", IS_SPIN},
	{"libpthread[.-]*", "*pthread_spin_lock", IS_SPIN},
	{"libc[.-]*", "*sched_yield", YIELDS},
	{"libc[.-]*", "*mem*", IS_WORK}, // often the tail call of a parallel loop
	{"libc[.-]*", "*", AS_CALLER},
	{"libpthread[.-]*", "*", AS_CALLER},
	{"ld-musl-*", "*pthread_spin_lock", IS_SPIN},
	{"ld-musl-*", "*sched_yield", YIELDS},
	{"ld-musl-*", "*mem*", IS_WORK},
	{"ld-musl-*", "*", AS_CALLER},
	{"libkelvin-interpose.so", "*", AS_CALLER},
	{"libkelvin-counter.so", "*", IS_OVERHEAD},
	{"libkelvin-itt.so", "*", IS_OVERHEAD},
	{"libkelvin-timer.so", "*", AS_CALLER},
	{"vmlinux", "*", AS_CALLER},
	{"?vdso?", "*", AS_CALLER},

	{"libgomp*", "do_spin", IS_SPIN},
	{"libgomp*", "*", IS_RUNTIME},

	{"lib*omp*", "*kmp*wait*", IS_SPIN},
	{"lib*omp*", "*kmp*yield*", IS_SPIN},
	{"libomp[.-]*", "*", IS_RUNTIME},
	{"libiomp5*", "*", IS_RUNTIME},

	{"libtbb.so*", "*", IS_RUNTIME},
	{"*", "tbb::detail::d0::machine_pause", IS_SPIN},
	{"*", "tbb::detail::d0::atomic_backoff::*", IS_SPIN},
	{"*", "tbb::detail::d0::*spin_wait*", IS_SPIN},
	{"*", "tbb::detail::d1::spin_mutex::lock", IS_SPIN},

	// MPI waits by driving a progress engine. Where that is stripped, the waiting calls tell.
	{"*", "opal_progress*", IS_SPIN},
	{"*", "ompi_request_default_wait*", IS_SPIN},
	{"*", "ompi_sync_wait_mt", IS_SPIN},
	{"*", "MPID*_[Pp]rogress*", IS_SPIN},
	{"*", "MPIR_Wait*", IS_SPIN},
	{"*", "ucp_worker_progress", IS_SPIN},
	{"libmpi*", "*MPI_Wait*", IS_SPIN},
	{"libmpi*", "*MPI_Test*", IS_SPIN},
	{"libmpi*", "*MPI_*[Pp]robe", IS_SPIN},
	{"libmpi*", "*MPI_Barrier", IS_SPIN},
	{"libmpi*", "*MPI_Recv", IS_SPIN},
	{"libmpi*", "*MPI_Init*", IS_SETUP},
	{"libmpi*", "*[Mm][Pp][Ii]_[Ff]inalize", IS_SETUP},
	{"libmpi[._]*", "*", IS_RUNTIME},
	{"libmpi[cf][ho]*", "*", IS_RUNTIME}, // libmpich and libmpifort
	{"libopen-[pr][at][le].*", "*", IS_RUNTIME},
	{"*mca_*.so*", "*", IS_RUNTIME},
	{"libpmix.*", "*", IS_RUNTIME},
	{"libuc[pts][._]*", "*", IS_RUNTIME},
	{"libfabric.*", "*", IS_RUNTIME},
	{"libpsm2.*", "*", IS_RUNTIME},
	{"libibverbs.*", "*", AS_CALLER},
	{"libmlx5*", "*", AS_CALLER},
	{"libevent*", "*", AS_CALLER},
};

static bool has_spin_wait(const struct isa *isa, const struct code_listing *listing, uint64_t start)
{
	scoped(buffer) struct buffer text = {0};
	for (size_t at = 0; at < listing->bytes.size; text.size = 0) {
		struct bytes code = {listing->bytes.data + at, listing->bytes.size - at};
		at += isa_format(isa, start + at, code, &text);
		if (strcmp(buffer_text(&text), "pause") == 0 ||
		    strcmp(buffer_text(&text), "yield") == 0)
			return true;
	}
	return false;
}

static void judge_by_code(const struct profile *profile, uint8_t *of_function)
{
	const char *machine = profile_info(profile, INFO_MACHINE);
	scoped(code_listing) struct code_listing listing = {0};
	vec_for_each(range, &profile->code_ranges) {
		uint32_t module = profile->functions.items[range->function].module;
		const struct isa *isa =
			isa_of_module(profile->modules.items[module].machine, machine);
		if (!isa || of_function[range->function] != IS_RUNTIME)
			continue;
		scoped_error struct error *unreadable = profile_read_code(profile, range, &listing);
		if (!unreadable && has_spin_wait(isa, &listing, range->start))
			of_function[range->function] = IS_SPIN;
	}
}

static uint8_t *judge_by_names(const struct profile *profile)
{
	_Static_assert(COUNT_OF(rules) <= 64, "a module's rules are a set of bits");
	scoped_free uint64_t *rules_of_module = xcalloc(profile->modules.count, sizeof(uint64_t));
	for (size_t module = 0; module < profile->modules.count; module++) {
		for (size_t i = 0; i < COUNT_OF(rules); i++)
			rules_of_module[module] |=
				(uint64_t)!fnmatch(rules[i].module,
						   profile->modules.items[module].name, 0)
				<< i;
	}
	uint8_t *of_function = xcalloc(profile->functions.count, 1);
	for (size_t i = 0; i < profile->functions.count; i++) {
		const struct function *function = &profile->functions.items[i];
		uint64_t left = rules_of_module[function->module];
		while (left && fnmatch(rules[__builtin_ctzll(left)].function, function->name, 0))
			left &= left - 1;
		of_function[i] = left ? rules[__builtin_ctzll(left)].verdict : IS_WORK;
	}
	return of_function;
}

void mark_code_judged_for_effort(const struct profile *profile, bool *is_read)
{
	scoped_free uint8_t *of_function = judge_by_names(profile);
	for (size_t i = 0; i < profile->functions.count; i++)
		is_read[i] |= of_function[i] == IS_RUNTIME;
}

static uint8_t effort_under(uint8_t caller, enum verdict verdict)
{
	switch (caller == EFFORT_OF_SETUP ? IS_SETUP : verdict) {
	case IS_SETUP:
		return EFFORT_OF_SETUP;
	case IS_SPIN:
		return EFFORT_SPIN;
	case IS_OVERHEAD:
		return EFFORT_OVERHEAD;
	case IS_RUNTIME:
		return caller == EFFORT_SPIN ? EFFORT_SPIN : EFFORT_OVERHEAD;
	case AS_CALLER:
		return caller;
	case YIELDS:
		return caller == EFFORT_EFFECTIVE ? EFFORT_EFFECTIVE : EFFORT_SPIN;
	default:
		return EFFORT_EFFECTIVE;
	}
}

uint8_t *efforts_of_stacks(const struct profile *profile)
{
	scoped_free uint8_t *of_function = judge_by_names(profile);
	judge_by_code(profile, of_function);
	// What is inlined into a spinning function spins too.
	scoped_free uint8_t *of_scope = xcalloc(profile->scopes.count, 1);
	for (size_t i = 0; i < profile->scopes.count; i++) {
		const struct scope *scope = &profile->scopes.items[i];
		bool in_spin = scope->parent != NO_INDEX && of_scope[scope->parent] == IS_SPIN;
		of_scope[i] = in_spin ? IS_SPIN : of_function[scope->function];
	}
	uint8_t *efforts = xcalloc(profile->stacks.count, 1);
	for (size_t i = RESERVED_STACKS; i < profile->stacks.count; i++) {
		struct stack stack = profile->stacks.items[i];
		efforts[i] = effort_under(efforts[stack.parent],
					  of_scope[profile->frames.items[stack.frame].scope]);
	}
	for (size_t i = 0; i < profile->stacks.count; i++)
		efforts[i] = efforts[i] == EFFORT_OF_SETUP ? EFFORT_OVERHEAD : efforts[i];
	return efforts;
}
