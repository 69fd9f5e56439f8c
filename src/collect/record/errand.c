#include "collect/record/errand.h"

struct loop {
	size_t count;
	void (*each)(void *context, size_t index);
	void *context;
	bool is_stepped;
	size_t next;
	int64_t cpu_ns;
};

static bool step_loop(void *context)
{
	struct loop *loop = context;
	int64_t start_cpu_ns = own_cpu_ns(), end_ns = monotonic_ns() + ERRAND_STEP_NS;
	while (loop->next < loop->count) {
		loop->each(loop->context, loop->next++);
		if (loop->is_stepped && monotonic_ns() > end_ns)
			break;
	}
	loop->cpu_ns += own_cpu_ns() - start_cpu_ns;
	return loop->next == loop->count;
}

int64_t errand_for_each(const struct errand_runner *runner, size_t count,
			void (*each)(void *context, size_t index), void *context)
{
	struct loop loop = {count, each, context, runner->run != NULL};
	if (runner->run)
		runner->run(runner->context, (struct errand){step_loop, &loop});
	else
		step_loop(&loop);
	return loop.cpu_ns;
}
