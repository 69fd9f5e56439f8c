// Usage: many_samples FILE SAMPLES [THREADS]
// Writes the trace of an imagined server that is busy on 16 CPUs, with a new stack for every 50
// samples. A few of its stacks are hot and most are rare, and successive samples have none in
// common. Given more threads than CPUs, they take turns at tasks of 10 samples each.
#include "base/clock.h"
#include "base/text.h"
#include "store/trace/writer.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

enum { CPUS = 16, FUNCTIONS = 5000, FRAMES_PER_FUNCTION = 10, SAMPLES_PER_STACK = 50 };
enum { FRAME_BYTES = 100, FUNCTION_BYTES = FRAMES_PER_FUNCTION * FRAME_BYTES, CODE_START = 4096 };
enum { FRAMES = FUNCTIONS * FRAMES_PER_FUNCTION, SAMPLES_PER_SECOND = CPUS * 1000 };
enum { THREADS_PER_PROCESS = 100, TASK_NAMES = 20, SAMPLES_PER_TASK = 10 };

#define RECORD(kind, ...) trace_write(trace, &(struct trace_record){kind, __VA_ARGS__})

static uint32_t below(uint64_t limit)
{
	return (uint32_t)((uint64_t)lrand48() % limit);
}

static void write_program(struct trace_writer *trace, uint32_t stacks, uint32_t threads)
{
	for (uint32_t id = 1; id <= threads; id++) {
		uint32_t process = 1 + (id - 1) / THREADS_PER_PROCESS;
		if (id % THREADS_PER_PROCESS == 1)
			RECORD(TRACE_PROCESS, .process = {process, id, "server"});
		RECORD(TRACE_THREAD, .thread = {id, process, id, .name = "worker"});
	}
	for (uint32_t id = 1; id <= TASK_NAMES; id++) {
		char name[32];
		snprintf(name, sizeof(name), "task_%u", id);
		RECORD(TRACE_NAME, .name = {id, name});
	}
	RECORD(TRACE_MODULE, .module = {1, TRACE_MODULE_DYNAMIC, "[Dynamic code]", "", ""});
	for (uint32_t i = 0; i < FUNCTIONS; i++) {
		char name[32];
		snprintf(name, sizeof(name), "function_%u", i);
		RECORD(TRACE_SYMBOL, .symbol = {1, CODE_START + i * FUNCTION_BYTES, FUNCTION_BYTES,
						.name = name});
	}
	for (uint32_t i = 0; i < FRAMES; i++)
		RECORD(TRACE_FRAME, .frame = {i + 1, 1, CODE_START + i * FRAME_BYTES});
	// A parent from the later half of those before it makes stacks about 35 deep.
	for (uint32_t i = 0; i < stacks; i++) {
		uint32_t parent = i ? RESERVED_STACKS + i / 2 + below(i - i / 2) : STACK_ROOT;
		RECORD(TRACE_STACK, .stack = {RESERVED_STACKS + i, parent, 1 + below(FRAMES)});
	}
}

// Each CPU has threads of its own, so that none runs on two at once.
static uint32_t start_task(struct trace_writer *trace, uint64_t time_ns, uint32_t cpu,
			   uint32_t threads)
{
	uint32_t thread = 1 + cpu + CPUS * below((threads - cpu + CPUS - 1) / CPUS);
	RECORD(TRACE_ANNOTATION,
	       .annotation = {time_ns - below(NS_PER_MS - 1), ANNOTATION_TASK_BEGIN, thread,
			      .name = 1 + below(TASK_NAMES)});
	RECORD(TRACE_ANNOTATION, .annotation = {time_ns + (SAMPLES_PER_TASK - 1) * NS_PER_MS + 1,
						ANNOTATION_TASK_END, thread});
	return thread;
}

int main(int argc, char **argv)
{
	uint64_t samples, threads = CPUS;
	struct trace_writer *trace;
	if (argc < 3 || argc > 4 || !parse_unsigned(argv[2], &samples) ||
	    samples < SAMPLES_PER_STACK || (argv[3] && !parse_unsigned(argv[3], &threads)) ||
	    threads < CPUS ||
	    trace_writer_open(open(argv[1], O_WRONLY | O_CREAT | O_EXCL, 0644), &trace)) {
		fputs("usage: many_samples NEW-FILE SAMPLES [THREADS]\n", stderr);
		return 1;
	}
	uint32_t stacks = (uint32_t)(samples / SAMPLES_PER_STACK), running[CPUS] = {0};
	uint64_t time_ns = NS_PER_SECOND;
	RECORD(TRACE_STATE, .state = {time_ns - NS_PER_MS, TRACE_STARTED, ""});
	write_program(trace, stacks, (uint32_t)threads);
	for (uint64_t i = 0; i < samples; i++, time_ns += NS_PER_SECOND / SAMPLES_PER_SECOND) {
		uint32_t cpu = i % CPUS;
		if (i / CPUS % SAMPLES_PER_TASK == 0)
			running[cpu] = threads > CPUS
					       ? start_task(trace, time_ns, cpu, (uint32_t)threads)
					       : 1 + cpu;
		double draw = drand48();
		uint32_t stack = RESERVED_STACKS + (uint32_t)(stacks * draw * draw * draw);
		uint64_t weight_ns = NS_PER_MS - 10 * NS_PER_US + below(20 * NS_PER_US);
		RECORD(TRACE_SAMPLE, .sample = {time_ns, weight_ns, running[cpu], stack, cpu,
						SAMPLE_COMPLETE, CPUS});
		if (i % SAMPLES_PER_SECOND == 0)
			trace_writer_sync(trace);
	}
	RECORD(TRACE_STATE, .state = {time_ns, TRACE_ENDED, ""});
	return trace_writer_close(trace) != NULL;
}
