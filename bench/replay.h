// Samples of a real process, played back through made-up rings of any number of CPUs into the
// collector's own draining, unwinding and recording. For drain_bench.c and the unit tests.
#pragma once

#include "base/cleanup.h"
#include "base/macros.h"
#include "collect/os/cpu.h"
#include "collect/perf/perf_access.h"
#include "collect/sampler/ring_drain.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define TAPING_PERIOD_NS (200 * NS_PER_US)
#define REPLAYED_PERIOD_NS NS_PER_MS

enum {
	TAPING_RING_BYTES = 512 << 10,
	TAPING_COPY_BYTES = 32 << 10,
	REPLAYED_WORD = 8,
	REPLAYED_FIELD_BYTES = 2048
};

// A sample's fields after its stamp and period, up to the size of its copy; and what was copied.
struct taped_sample {
	struct bytes fields, stack;
};

struct tape {
	pid_t pid;
	struct perf_event_attr attr;
	VEC(struct taped_sample) samples;
};

struct replayed_stamp {
	uint32_t pid, tid;
	uint64_t time_ns, event_id;
};

static inline void tape_deinit(struct tape *tape)
{
	vec_for_each(sample, &tape->samples) {
		free((void *)sample->fields.data);
		free((void *)sample->stack.data);
	}
	vec_deinit(&tape->samples);
}

static inline void tape_add(struct tape *tape, const struct perf_record *record)
{
	struct perf_sample sample;
	if (record->type != PERF_RECORD_SAMPLE ||
	    !perf_decode_sample(&tape->attr, record, &sample) || !sample.stack.size)
		return;
	const uint8_t *fields = record->body.data + sizeof(struct replayed_stamp) + REPLAYED_WORD;
	size_t size = (size_t)(sample.stack.data - fields) - REPLAYED_WORD;
	if (sample.stack.data - record->body.data > REPLAYED_FIELD_BYTES)
		return;
	vec_push(&tape->samples,
		 (struct taped_sample){
			 {xmemdup(fields, size), size},
			 {xmemdup(sample.stack.data, sample.stack.size), sample.stack.size}});
}

// Samples a child's first thread, and leaves the child stopped so that its mappings can be read.
// False if it cannot be sampled, or ends too soon.
static inline bool tape_record(struct tape *tape, pid_t pid, size_t count)
{
	*tape = (struct tape){pid, perf_attr_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK)};
	struct perf_event_attr *attr = &tape->attr;
	attr->disabled = 0;
	attr->exclude_callchain_kernel = 1;
	attr->sample_period = TAPING_PERIOD_NS;
	attr->sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			     PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = perf_unwinding_registers(cpu_arch);
	attr->sample_stack_user = TAPING_COPY_BYTES;
	scoped(perf_ring) struct perf_ring ring = {.fd = perf_open(attr, pid, -1)};
	if (ring.fd < 0 || perf_ring_map(&ring, ring.fd, TAPING_RING_BYTES))
		return false;
	scoped(buffer) struct buffer unwrapped = {0};
	struct pollfd news = {ring.fd, POLLIN};
	for (uint64_t position = 0; tape->samples.count < count;) {
		if (poll(&news, 1, -1) < 0 || news.revents & POLLHUP)
			return false;
		struct perf_record record;
		while (perf_ring_read(&ring, &position, perf_ring_head(&ring), &unwrapped, &record))
			tape_add(tape, &record);
		perf_ring_free_up_to(&ring, position);
	}
	return kill(pid, SIGSTOP) == 0;
}

struct replay {
	const struct tape *tape;
	struct perf_event_attr timer;
	struct cpu_rings rings;
	struct perf_counters counters;
	struct recorder recorder;
	struct ring_drain drain;
	int trace_fd;
	int64_t now_ns;
};

static inline size_t replayed_ring_bytes(const struct perf_ring *ring)
{
	return (size_t)getpagesize() + ring->data_bytes;
}

static inline void replay_add_ring(struct replay *replay, int cpu, enum ring_use use, size_t bytes)
{
	struct perf_ring ring = {-1, .data_bytes = bytes,
				 .most_field_bytes =
					 use == RING_SAMPLES ? REPLAYED_FIELD_BYTES : 0};
	ring.page = mmap(NULL, replayed_ring_bytes(&ring), PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (ring.page == MAP_FAILED)
		abort();
	madvise(ring.page, replayed_ring_bytes(&ring), MADV_NOHUGEPAGE); // as the kernel's
	ring.page->data_offset = (uint64_t)getpagesize();
	vec_push(&replay->rings, (struct cpu_ring){ring, cpu, use});
}

// Must not move afterwards. `take` is given the replay.
static inline void replay_init(struct replay *replay, const struct tape *tape, int cpus,
			       size_t ring_bytes, uint32_t copy_bytes,
			       void (*take)(void *, const struct ring_record *))
{
	*replay = (struct replay){tape, tape->attr, .trace_fd = memfd_create("trace", MFD_CLOEXEC),
				  .now_ns = NS_PER_SECOND};
	replay->timer.sample_period = REPLAYED_PERIOD_NS;
	replay->timer.sample_stack_user = copy_bytes;
	for (int cpu = 0; cpu < cpus; cpu++) {
		replay_add_ring(replay, cpu, RING_TRACKING, (size_t)getpagesize());
		replay_add_ring(replay, cpu, RING_SAMPLES, ring_bytes);
	}
	struct trace_writer *trace;
	if (trace_writer_open(dup(replay->trace_fd), &trace))
		abort();
	recorder_init(&replay->recorder, trace, cpu_arch);
	recorder_resume(&replay->recorder, replay->now_ns);
	tasks_adopt(&replay->recorder.tasks, tape->pid, tape->pid, true, replay->now_ns);
	ring_drain_init(&replay->drain, &replay->rings, &replay->counters, &replay->recorder,
			(struct record_taker){take, replay});
}

// Returns the trace's file.
static inline int replay_finish(struct replay *replay)
{
	ring_drain_deinit(&replay->drain);
	sample_queue_release(&replay->recorder.queue, replay->now_ns, true);
	error_free(trace_writer_close(replay->recorder.trace));
	recorder_deinit(&replay->recorder);
	cpu_rings_deinit(&replay->rings);
	return replay->trace_fd;
}

// Leaves the bytes as they are if `from` is NULL.
static inline void replay_put(struct perf_ring *ring, uint64_t *position, const void *from,
			      size_t size)
{
	uint8_t *data = (uint8_t *)ring->page + ring->page->data_offset;
	size_t at = *position % ring->data_bytes, first = MIN(size, ring->data_bytes - at);
	if (from) {
		memcpy(data + at, from, first);
		memcpy(data, (const uint8_t *)from + first, size - first);
	}
	*position += size;
}

// The bodies are put one after another. False if the ring has no room.
static inline bool replay_write(struct replay *replay, int cpu, uint32_t type,
				const struct bytes *parts, size_t count)
{
	struct perf_ring *ring = &replay->rings.items[cpu * RINGS_PER_CPU + RING_SAMPLES].ring;
	struct perf_event_header header = {type, PERF_RECORD_MISC_USER, sizeof(header)};
	for (size_t i = 0; i < count; i++)
		header.size += parts[i].size;
	if (perf_ring_used_bytes(ring) + header.size > ring->data_bytes)
		return false;
	uint64_t head = perf_ring_head(ring);
	replay_put(ring, &head, &header, sizeof(header));
	for (size_t i = 0; i < count; i++)
		replay_put(ring, &head, parts[i].data, parts[i].size);
	__atomic_store_n(&ring->page->data_head, head, __ATOMIC_RELEASE);
	return true;
}

#define BYTES_OF(object)                                                                           \
	{                                                                                          \
		(const uint8_t *)&(object), sizeof(object)                                         \
	}

// Threads count from 0. No real one has so high an id as the later ones.
static inline pid_t replayed_tid(pid_t pid, uint32_t thread)
{
	return thread ? (pid_t)((1U << 22) + thread) : pid;
}

// As the kernel does, at the replay's time.
static inline bool replay_write_sample(struct replay *replay, int cpu, uint32_t thread,
				       size_t index)
{
	const struct tape *tape = replay->tape;
	const struct taped_sample *sample = &tape->samples.items[index % tape->samples.count];
	struct replayed_stamp stamp = {(uint32_t)tape->pid,
				       (uint32_t)replayed_tid(tape->pid, thread),
				       (uint64_t)replay->now_ns, 1};
	uint64_t period = REPLAYED_PERIOD_NS, size = replay->timer.sample_stack_user;
	uint64_t filled = MIN(size, (uint64_t)sample->stack.size);
	struct bytes parts[] = {BYTES_OF(stamp),
				BYTES_OF(period),
				sample->fields,
				BYTES_OF(size),
				{sample->stack.data, filled},
				{NULL, size - filled},
				BYTES_OF(filled)};
	return replay_write(replay, cpu, PERF_RECORD_SAMPLE, parts, COUNT_OF(parts));
}
