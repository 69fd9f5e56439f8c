// Follows libomp, and any other runtime that has OpenMP's interface for tools. The numbers and
// signatures are those of the OpenMP 5.1 specification, section 4.
#include "analysis/waits/target/cpu.h"
#include "analysis/waits/target/next.h"
#include "analysis/waits/target/regions.h"
#include "target/runtime/symbols.h"

enum callback {
	PARALLEL_BEGIN = 3,
	PARALLEL_END = 4,
	TASK_CREATE = 5,
	IMPLICIT_TASK = 7,
	SYNC_REGION_WAIT = 16
};
enum { SCOPE_BEGIN = 1, TASK_IS_IMPLICIT = 2, TASK_IS_EXPLICIT = 4 };
enum sync_region { TASKWAIT = 5, TASKGROUP = 6, REDUCTION = 7 };
enum { DEEPEST_NESTING = 4 };

typedef void any_function(void);
typedef any_function *lookup_function(const char *name);

struct tool {
	int (*initialize)(lookup_function *lookup, int device, void *data);
	void (*finalize)(void *data);
	void *data;
};

typedef struct tool *tool_starter(unsigned version, const char *runtime);
RUNTIME_EXPORT tool_starter ompt_start_tool;

static RUNTIME_THREAD_LOCAL struct {
	struct run runs[DEEPEST_NESTING];
	uint32_t depth;
	const void *next_body;
} self;

// What the runtime keeps for a run that gomp.c measures.
static struct run wrapped_run;

// A function that ends in a region jumps to the runtime, so the return address may not be its own.
FOR_THUNK void *before_fork(const void *body)
{
	self.next_body = body;
	return next_for_code("__kmpc_fork_call", body);
}
THUNK(__kmpc_fork_call, before_fork, THIRD_ARGUMENT);

static void begin_parallel(void *task, const void *frame, struct run **run, unsigned threads,
			   int flags, const void *caller)
{
	(void)task, (void)frame, (void)threads, (void)flags;
	*run = is_in_gomp_call ? &wrapped_run : NULL;
	if (!is_in_gomp_call && self.depth < DEEPEST_NESTING) {
		*run = &self.runs[self.depth++];
		run_begin(*run, self.next_body, caller);
	}
	self.next_body = NULL;
}

static void end_parallel(struct run **run)
{
	if (self.depth && *run == &self.runs[self.depth - 1])
		run_end(&self.runs[--self.depth]);
}

// Other threads end their part only when they get the next, long after the run is gone.
static void see_implicit_task(int endpoint, struct run **run, struct run **task, unsigned threads,
			      unsigned index, int flags)
{
	(void)threads;
	if (!(flags & TASK_IS_IMPLICIT))
		return;
	if (endpoint == SCOPE_BEGIN) {
		*task = *run;
		if (*run != &wrapped_run)
			member_join(*run);
	} else if (*task != &wrapped_run) {
		// A run of one thread has no barrier.
		if (index == 0 && *task && (*task)->threads == 1)
			member_reach_barrier();
		member_leave();
	}
}

static void see_wait(enum sync_region kind, int endpoint, void *run, struct run **task)
{
	(void)run;
	if (kind == TASKWAIT || kind == TASKGROUP || kind == REDUCTION ||
	    (task && *task == &wrapped_run))
		return;
	(endpoint == SCOPE_BEGIN ? member_reach_barrier : member_pass_barrier)();
}

static void see_task(void *parent, const void *frame, void *task, int flags)
{
	(void)parent, (void)frame, (void)task;
	if (flags & TASK_IS_EXPLICIT)
		member_make_task();
}

static int initialize(lookup_function *lookup, int device, void *data)
{
	(void)device, (void)data;
	int (*set)(enum callback, any_function *) =
		(int (*)(enum callback, any_function *))lookup("ompt_set_callback");
	set(PARALLEL_BEGIN, (any_function *)begin_parallel);
	set(PARALLEL_END, (any_function *)end_parallel);
	set(IMPLICIT_TASK, (any_function *)see_implicit_task);
	set(SYNC_REGION_WAIT, (any_function *)see_wait);
	set(TASK_CREATE, (any_function *)see_task);
	return true;
}

static void finalize(void *data)
{
	(void)data;
}

// A runtime has one tool, so the user's own comes first. ThreadSanitizer brings one.
struct tool *ompt_start_tool(unsigned version, const char *runtime)
{
	static struct tool own = {initialize, finalize};
	tool_starter *next = (tool_starter *)next_in_scope("ompt_start_tool");
	struct tool *other = next ? next(version, runtime) : NULL;
	bool yields = other || libc_variable("OMP_TOOL_LIBRARIES") || symbol_first("__tsan_init");
	return yields ? other : &own;
}
