// Which processes are targets, and when. A "number" is a PID as Kelvin's namespace has it.
#pragma once

#include "collect/filter/filter_state.h"
#include "collect/filter/kernel_types.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define NEVER (~0ULL)
enum { MOST_TARGETS = 1 << 15, ENDED_TARGETS = 1 << 13, MOST_PUSHES = 8 };

struct target {
	__u64 born_by_ns;	// a process that gets the number later is a stranger
	__u64 awaits_exec_from; // its `self_exec_id` while it is not to be sampled, or NEVER
	// These tell whose a record was, which is asked when the process may be gone.
	__u64 since_ns;
	__u64 ended_ns;	   // when its last thread began to exit
	__u64 replaced_ns; // when a stranger got the number
};

// By number.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MOST_TARGETS);
	__type(key, __u32);
	__type(value, struct target);
} targets SEC(".maps");

// The latest targets to end. They have yet to free their memory, and their records to be sifted.
struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, ENDED_TARGETS);
	__uint(value_size, sizeof(__u32));
} ended SEC(".maps");

static __always_inline struct task_struct *current_task(void)
{
	return (struct task_struct *)bpf_get_current_task();
}

static __always_inline struct upid *upid_at(struct pid *pid, __u64 level)
{
	char *first = (char *)pid + bpf_core_field_offset(pid->numbers);
	return (struct upid *)(first + level * bpf_core_type_size(struct upid));
}

static __always_inline void note_own_namespace(struct filter_state *state)
{
	struct task_struct *kelvin = current_task();
	struct pid *pid = BPF_CORE_READ(kelvin, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	struct upid *upid = upid_at(pid, level);
	state->own_namespace = (__u64)BPF_CORE_READ(upid, ns);
	state->own_level = level;
}

// 0 if Kelvin cannot see the process.
static __always_inline __u32 number_of(const struct filter_state *state, struct task_struct *task)
{
	if (!state->own_level)
		return BPF_CORE_READ(task, tgid);
	struct pid *pid = BPF_CORE_READ(task, signal, pids[PIDTYPE_TGID]);
	if (BPF_CORE_READ(pid, level) < state->own_level)
		return 0;
	struct upid *upid = upid_at(pid, state->own_level);
	return (__u64)BPF_CORE_READ(upid, ns) == state->own_namespace ? BPF_CORE_READ(upid, nr) : 0;
}

// A thread that takes over its process by an exec takes this over too.
static __always_inline __u64 born_ns(struct task_struct *task)
{
	return BPF_CORE_READ(task, group_leader, start_time);
}

static __always_inline struct target *target_numbered(__u32 number)
{
	return bpf_map_lookup_elem(&targets, &number);
}

static __always_inline struct target *target_of(const struct filter_state *state,
						struct task_struct *task)
{
	struct target *target = target_numbered(number_of(state, task));
	return target && born_ns(task) <= target->born_by_ns ? target : NULL;
}

static __always_inline bool is_target(const struct filter_state *state, struct task_struct *task)
{
	struct target *target = target_of(state, task);
	return target && BPF_CORE_READ(task, self_exec_id) != target->awaits_exec_from;
}

// Returns 0 or a negative errno value.
static __always_inline long add_target(__u32 number, __u64 born_by_ns, __u64 awaits_exec_from)
{
	// Records of the same target, or of the one that had the number just before, still count.
	struct target *earlier = target_numbered(number);
	__u64 since_ns = earlier && earlier->replaced_ns == NEVER ? earlier->since_ns : born_by_ns;
	struct target target = {born_by_ns, awaits_exec_from, since_ns, NEVER, NEVER};
	return bpf_map_update_elem(&targets, &number, &target, BPF_ANY);
}

static __always_inline void forget_oldest(void)
{
	__u32 oldest;
	if (bpf_map_pop_elem(&ended, &oldest))
		return;
	struct target *forgotten = target_numbered(oldest);
	if (forgotten && forgotten->ended_ns != NEVER)
		bpf_map_delete_elem(&targets, &oldest);
}

static __always_inline void end_target(struct target *target, __u32 number)
{
	target->ended_ns = bpf_ktime_get_ns();
	// Another CPU may take the room first. One that misses the queue is never forgotten.
	for (int tries = 0; tries < MOST_PUSHES && bpf_map_push_elem(&ended, &number, 0); tries++)
		forget_oldest();
}

// Two hooks each close a target's span, so that neither alone decides what is a stranger's.
static __always_inline bool was_target(__u32 number, __u64 time_ns, bool is_exit)
{
	struct target *target = target_numbered(number);
	return target && time_ns >= target->since_ns && time_ns < target->replaced_ns &&
	       (is_exit || time_ns < target->ended_ns);
}
