// The filter's half inside the kernel. Every process on the machine runs its hooks.
#include "collect/filter/hidden_ring.bpf.h"
#include "collect/filter/targets.bpf.h"

#include <linux/errno.h>
#include <linux/sched.h>

// The kernel lends its helpers for tracing only to programs that may be had under the GPL.
char licence[] SEC("license") = "Dual MIT/GPL";

enum { MOST_SIFTING_STEPS = 1 << 20, MOST_SKIPS = 64 };

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct filter_state));
} shared SEC(".maps");

// A record waits here until it is certain that no stranger's was written over it.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, 2 * MOST_RECORD_BYTES);
} scratch SEC(".maps");

static __always_inline void *entry(void *array, __u32 index)
{
	return bpf_map_lookup_elem(array, &index);
}

// The kernel writes the sample unless this returns 0.
SEC("perf_event")
int kelvin_sample(void *context)
{
	struct filter_state *state = entry(&shared, 0);
	return state && is_target(state, current_task());
}

static long skip_a_stranger(__u32 step, struct cursor *cursor)
{
	bool is_targets;
	__u64 bytes = cursor->at < cursor->end ? cursor_judge(cursor, &is_targets) : 0;
	if (!bytes || is_targets)
		return true;
	cursor->at += bytes;
	return false;
}

// While Kelvin is stopped or starved, the records of strangers alone must not pass for a loss.
static __always_inline void skip_strangers(struct filter_state *state)
{
	struct hidden_ring *ring = entry(&hidden_rings, bpf_get_smp_processor_id());
	if (!ring)
		return;
	struct cursor cursor = {state};
	cursor_open(&cursor, ring);
	if (cursor.end - cursor.at < cursor.data_bytes / 2)
		return;
	bpf_loop(MOST_SKIPS, skip_a_stranger, &cursor, 0);
	ring->skipped_to = cursor.at;
}

// The child has yet to run.
SEC("raw_tp/task_newtask")
int kelvin_fork(struct bpf_raw_tracepoint_args *context)
{
	struct filter_state *state = entry(&shared, 0);
	struct task_struct *child = (void *)context->args[0];
	if (!state)
		return 0;
	skip_strangers(state);
	if (context->args[1] & CLONE_THREAD)
		return 0;
	__u32 number = number_of(state, child);
	if (state->follows_children && is_target(state, current_task())) {
		if (add_target(number, born_ns(child), NEVER))
			__sync_fetch_and_add(&state->missed_children, 1);
		return 0;
	}
	struct target *earlier = target_numbered(number);
	if (earlier && earlier->replaced_ns == NEVER)
		earlier->replaced_ns = bpf_ktime_get_ns();
	return 0;
}

SEC("raw_tp/sched_process_exit")
int kelvin_exit(void *context)
{
	struct filter_state *state = entry(&shared, 0);
	struct task_struct *task = current_task();
	if (!state || BPF_CORE_READ(task, signal, live.counter))
		return 0;
	struct target *target = target_of(state, task);
	if (target && target->ended_ns == NEVER)
		end_target(target, number_of(state, task));
	return 0;
}

// Where one of just two hooks leaves a tracepoint, the kernel waits out a grace period of RCU. With
// this one beside each of its own, a Kelvin that ends before another does not.
SEC("raw_tp/none")
int kelvin_idle(void *context)
{
	return 0;
}

// The rest are attached to nothing. Kelvin runs them itself.

// Takes a number, and whether that is a child which has yet to exec. Returns 0 or an errno value.
SEC("raw_tp/none")
int kelvin_add(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *kelvin = current_task();
	return -add_target(context->args[0], bpf_ktime_get_ns(),
			   context->args[1] ? BPF_CORE_READ(kelvin, self_exec_id) : NEVER);
}

// Takes a CPU, the descriptor of its hidden ring and the ring's size, or 0 to forget the ring.
SEC("raw_tp/none")
int kelvin_use_ring(struct bpf_raw_tracepoint_args *context)
{
	struct filter_state *state = entry(&shared, 0);
	struct hidden_ring *ring = entry(&hidden_rings, context->args[0]);
	__u64 data_bytes = context->args[2];
	if (!state || !ring)
		return ENODEV;
	note_own_namespace(state);
	*ring = (struct hidden_ring){.data_bytes = data_bytes};
	if (!data_bytes)
		return 0;
	struct perf_buffer *buffer = buffer_of_descriptor(context->args[1]);
	// A kernel that keeps its rings in another way is refused.
	if ((__u64)BPF_CORE_READ(buffer, nr_pages) << state->page_shift != data_bytes)
		return EOPNOTSUPP;
	ring->buffer = (__u64)buffer;
	return 0;
}

// With a size of 0, it tells of a loss.
static __always_inline void add_to_batch(struct filter_state *state, const __u8 *record,
					 __u64 bytes)
{
	__u64 at = state->batch_bytes;
	barrier_var(at);
	barrier_var(bytes);
	if (at >= BATCH_BYTES || bytes > MOST_RECORD_BYTES)
		return;
	struct sifted *sifted = (void *)(state->batch + at);
	*sifted = (struct sifted){state->next_cpu, bytes};
	bpf_probe_read_kernel(sifted + 1, bytes, record);
	state->batch_bytes = at + sizeof(*sifted) + bytes;
}

// Takes one record, or goes on to the next CPU. Returns whether the run is over.
static long sift_a_record(__u32 step, struct cursor *cursor)
{
	struct filter_state *state = cursor->state;
	struct hidden_ring *ring = entry(&hidden_rings, state->next_cpu);
	__u8 *copy = entry(&scratch, 0);
	if (!ring || !copy || state->batch_bytes >= BATCH_BYTES)
		return true;
	if (cursor->at >= cursor->end)
		cursor_open(cursor, ring);
	if (cursor->at < cursor->end) {
		bool is_targets;
		__u64 bytes = cursor_judge(cursor, &is_targets);
		if (is_targets && !cursor_copy(cursor, copy, bytes))
			bytes = 0;
		if (is_targets || !bytes)
			add_to_batch(state, copy, bytes);
		ring->sifted_to = cursor->at = bytes ? cursor->at + bytes : cursor->end;
	}
	state->next_cpu += cursor->at >= cursor->end;
	return false;
}

SEC("raw_tp/none")
int kelvin_sift(void *context)
{
	struct filter_state *state = entry(&shared, 0);
	if (!state)
		return ENODEV;
	struct cursor cursor = {state};
	bpf_loop(MOST_SIFTING_STEPS, sift_a_record, &cursor, 0);
	return 0;
}
