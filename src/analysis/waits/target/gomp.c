// Wraps the calls that gcc makes for OpenMP. libgomp has no interface for tools.
#include "analysis/waits/target/cpu.h"
#include "analysis/waits/target/next.h"
#include "analysis/waits/target/regions.h"

typedef void body_function(void *data);
typedef long parallel_function(body_function *body, void *data, WORDS);

struct shared_body {
	void *reductions; // the runtime reads this from the start of the data
	body_function *body;
	void *data;
	struct run run;
};

static void kelvin_region_member(void *context)
{
	struct shared_body *shared = context;
	is_in_gomp_call = false;
	member_join(&shared->run);
	shared->body(shared->data);
	member_reach_barrier();
	member_leave();
}

INSIDE_WRAPPER long run_parallel(const char *name, struct shared_body *shared, WORDS)
{
	parallel_function *next = (parallel_function *)next_for_code(name, (void *)shared->body);
	run_begin(&shared->run, (void *)shared->body, NULL);
	is_in_gomp_call = true;
	long result = next(kelvin_region_member, shared, PASS_WORDS);
	run_end(&shared->run);
	return result;
}

// libomp has them too, under a version of its own.
#define WHERE_OPENMP_IS(name, version)                                                             \
	ONLY_AS(name, "GOMP_" version);                                                            \
	ONLY_AS(name, "VERSION")

#define PARALLEL_WITH(name, version, reductions)                                                   \
	EXPORTED_AS(name, body_function *body, void *data, WORDS)                                  \
	{                                                                                          \
		return run_parallel(#name, &(struct shared_body){reductions, body, data},          \
				    PASS_WORDS);                                                   \
	}                                                                                          \
	WHERE_OPENMP_IS(name, version)
#define PARALLEL(name, version) PARALLEL_WITH(name, version, NULL)

// A body that ends in a barrier jumps there, and leaves no return address of its own.
#define BARRIER(name, version)                                                                     \
	EXPORTED_AS(name, void)                                                                    \
	{                                                                                          \
		const struct run *run = member_run();                                              \
		const void *code = run && run->body ? run->body : __builtin_return_address(0);     \
		long (*next)(void) = (long (*)(void))next_for_code(#name, code);                   \
		member_reach_barrier();                                                            \
		long result = next();                                                              \
		member_pass_barrier();                                                             \
		return result;                                                                     \
	}                                                                                          \
	WHERE_OPENMP_IS(name, version)

#define MAKES_TASKS(name, version)                                                                 \
	FOR_THUNK void *before_##name(const void *body)                                            \
	{                                                                                          \
		member_make_task();                                                                \
		return next_for_code(#name, body);                                                 \
	}                                                                                          \
	THUNK(name, before_##name, FIRST_ARGUMENT);                                                \
	WHERE_OPENMP_IS(name, version)

// clang-format off
PARALLEL(GOMP_parallel, "4.0");
PARALLEL(GOMP_parallel_sections, "4.0");
PARALLEL(GOMP_parallel_loop_static, "4.0");
PARALLEL(GOMP_parallel_loop_dynamic, "4.0");
PARALLEL(GOMP_parallel_loop_guided, "4.0");
PARALLEL(GOMP_parallel_loop_runtime, "4.0");
PARALLEL(GOMP_parallel_loop_nonmonotonic_dynamic, "4.5");
PARALLEL(GOMP_parallel_loop_nonmonotonic_guided, "4.5");
PARALLEL(GOMP_parallel_loop_nonmonotonic_runtime, "5.0");
PARALLEL(GOMP_parallel_loop_maybe_nonmonotonic_runtime, "5.0");
PARALLEL_WITH(GOMP_parallel_reductions, "5.0", *(void **)data);
BARRIER(GOMP_barrier, "1.0");
BARRIER(GOMP_barrier_cancel, "4.0");
BARRIER(GOMP_loop_end, "1.0");
BARRIER(GOMP_loop_end_cancel, "4.0");
BARRIER(GOMP_sections_end, "1.0");
BARRIER(GOMP_sections_end_cancel, "4.0");
MAKES_TASKS(GOMP_task, "2.0");
MAKES_TASKS(GOMP_taskloop, "4.5");
MAKES_TASKS(GOMP_taskloop_ull, "4.5");
// clang-format on
