// The way of a sample from its registers and stack to the queue.
#include "base/macros.h"
#include "binary/unwind/chain.h"
#include "collect/record/recorder.h"

enum { LEAST_PAGE_BYTES = 4096, BRIDGED_BYTES = 64 << 10 }; // as much as the largest copy

enum walk_end recorder_walk(struct recorder *r, struct live_process *process,
			    const struct raw_sample *raw)
{
	r->walk.frames.count = r->walk.spare_frames = 0;
	if (!raw->regs.known)
		return raw->kernel_pc_count ? WALK_ROOT : WALK_BAD_FRAME;
	// Until an exec returns, the registers are those of the program that it replaced.
	if (process->is_entering_program && raw->kernel_pc_count &&
	    !address_space_find(&process->space, raw->regs.values[r->walker.arch->pc]))
		return WALK_ROOT;
	process->is_entering_program = false;
	struct code_space space = tasks_code_of(process);
	space.time_ns = raw->time_ns;
	walk_start(&r->walker, &space, &raw->regs, &r->walk);
	if (regs_are_foreign(&raw->regs, r->walker.arch))
		return WALK_NO_RULE;
	enum walk_end end = walk_on(&r->walker, &space, &raw->stack, false, &r->walk);
	if (end != WALK_COPY_ENDED)
		return end;
	return walk_on_by_chain(&r->walker, &space, &raw->stack,
				raw->regs.values[r->walker.arch->fp], raw->chain, &r->walk);
}

static void gather_frames(struct recorder *r, const struct raw_sample *raw,
			  struct queued_sample *entry)
{
	entry->kernel_frame_count = (uint32_t)raw->kernel_pc_count;
	entry->spare_frame_count = entry->cut_point ? (uint32_t)r->walk.spare_frames : 0;
	size_t walked = r->walk.frames.count + entry->spare_frame_count;
	entry->frames = xreallocarray(NULL, raw->kernel_pc_count + walked, sizeof(uint32_t));
	// All but the first are return addresses, which lie just after their calls.
	for (size_t i = 0; i < raw->kernel_pc_count; i++)
		entry->frames[entry->frame_count++] =
			stacks_frame(&r->stacks, NULL, raw->kernel_pcs[i] - (i > 0));
	for (size_t i = 0; i < walked; i++)
		entry->frames[entry->frame_count++] = r->walk.frames.items[i].frame;
}

// The kernel's copy ends at the first page that was never touched, as in a large array that is half
// used. Touching such pages lets later copies pass. The frames below tend to have more of them, but
// a first thread's stack would grow if those were read.
static void bridge_hole(struct recorder *r, const struct live_thread *thread,
			const struct stack_memory *stack)
{
	uint64_t end = stack->start + stack->copy.size;
	uint64_t wanted = walk_frame_address(&r->walk) ?: end;
	if (end % LEAST_PAGE_BYTES || wanted - stack->start > BRIDGED_BYTES)
		return;
	live_memory_touch(&r->live, thread->tid, end, BRIDGED_BYTES);
	if (thread->tid != thread->process->account.pid)
		live_memory_touch(&r->live, thread->tid, stack->start - BRIDGED_BYTES,
				  BRIDGED_BYTES);
}

static bool is_wanted(const struct recorder *r, const struct raw_sample *raw)
{
	return !r->ledger.is_paused && raw->time_ns >= r->ledger.active_since_ns;
}

void recorder_add_walked(struct recorder *r, struct live_thread *thread,
			 const struct raw_sample *raw, enum walk_end end)
{
	if (!is_wanted(r, raw))
		return;
	thread->account.cpu = raw->cpu;
	usable_cpus_see(&r->usable_cpus, thread->tid, raw->time_ns);
	struct queued_sample entry = {{
		.time_ns = (uint64_t)raw->time_ns,
		.weight_ns = (uint64_t)raw->period_ns,
		.thread = thread->account.id,
		.stack = end == WALK_ROOT ? STACK_ROOT : STACK_TRUNCATED,
		.cpu = raw->cpu,
		.kind = regs_are_foreign(&raw->regs, r->walker.arch) && end != WALK_ROOT
				? SAMPLE_CUT_FOREIGN
				: sample_kind_of_walk(end),
		.concurrency = MAX(r->schedule.runnable, 1U),
		.event = raw->event,
	}};
	if (!raw->event) {
		ledger_sample(&r->ledger, &thread->account, raw->period_ns, raw->time_ns);
		entry.account = thread->process->account.pid;
	}
	if (end == WALK_COPY_ENDED && !raw->stack.read_beyond) {
		bridge_hole(r, thread, &raw->stack);
		entry.cut_point = stitcher_add(&r->stitcher, thread->tid, &r->walk);
	}
	gather_frames(r, raw, &entry);
	sample_queue_push(&r->queue, entry);
}

void recorder_sample(struct recorder *r, struct live_thread *thread, const struct raw_sample *raw)
{
	if (is_wanted(r, raw))
		recorder_add_walked(r, thread, raw, recorder_walk(r, thread->process, raw));
}
