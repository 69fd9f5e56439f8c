// The way of a sample from its registers and stack to the queue.
#include "base/cleanup.h"
#include "base/macros.h"
#include "binary/unwind/chain.h"
#include "collect/record/early_walk.h"

enum { LEAST_PAGE_BYTES = 4096, BRIDGED_BYTES = 64 << 10 }; // as much as the largest copy
enum { USUAL_MOST_FRAMES = 2048 };

static enum walk_end walk_sample(struct walker *walker, const struct code_space *space,
				 const struct raw_sample *raw, struct walk *walk)
{
	walk_start(walker, space, &raw->regs, walk);
	enum walk_end end = regs_are_foreign(&raw->regs, walker->arch)
				    ? WALK_NO_RULE
				    : walk_on(walker, space, &raw->stack, false, walk);
	if (end != WALK_COPY_ENDED && !raw->is_precise)
		return end;
	walker_begin_turn(walker);
	if (end == WALK_COPY_ENDED)
		end = walk_on_by_chain(walker, space, &raw->stack,
				       raw->regs.values[walker->arch->fp], raw->chain, walk);
	// Unless the later registers still fit, only the innermost frame is kept.
	if (raw->is_precise &&
	    !walk_fits_precise(walker, space, walk, end, walk->frames.items[0].pc)) {
		walk->frames.count = 1;
		end = WALK_BAD_FRAME;
	}
	walker_end_turn(walker);
	return end;
}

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
	return walk_sample(&r->walker, &space, raw, &r->walk);
}

static bool needs_stitching(const struct raw_sample *raw, enum walk_end end)
{
	return end == WALK_COPY_ENDED && !raw->stack.read_beyond;
}

static void number_kernel_frames(struct stacks *stacks, struct walker *walker,
				 const struct raw_sample *raw, uint32_t *frames)
{
	walker_begin_turn(walker);
	// All but the first are return addresses, which lie just after their calls.
	for (size_t i = 0; i < raw->kernel_pc_count; i++)
		frames[i] = stacks_frame(stacks, NULL, raw->kernel_pcs[i] - (i > 0));
	walker_end_turn(walker);
}

// Most stacks have been seen before, and leave no frames to be kept or looked up later.
static struct early_walk sum_up(struct stacks *stacks, struct walker *walker,
				const struct walk *walk, const struct raw_sample *raw,
				enum walk_end end)
{
	bool is_foreign = regs_are_foreign(&raw->regs, walker->arch) && end != WALK_ROOT;
	struct early_walk found = {
		.spare_frame_count = needs_stitching(raw, end) ? (uint32_t)walk->spare_frames : 0,
		.stack = end == WALK_ROOT ? STACK_ROOT : STACK_TRUNCATED,
		.kind = is_foreign ? SAMPLE_CUT_FOREIGN : sample_kind_of_walk(end),
	};
	size_t in_kernel = raw->kernel_pc_count,
	       count = in_kernel + walk->frames.count + found.spare_frame_count;
	uint32_t usual[USUAL_MOST_FRAMES];
	scoped_free uint32_t *unusual =
		count > COUNT_OF(usual) ? xreallocarray(NULL, count, sizeof(*unusual)) : NULL;
	uint32_t *frames = unusual ?: usual;
	if (in_kernel)
		number_kernel_frames(stacks, walker, raw, frames);
	for (size_t i = in_kernel; i < count; i++)
		frames[i] = walk->frames.items[i - in_kernel].frame;
	// The kernel's frames may yet show that a stack which seems cut is whole.
	size_t kept = end == WALK_ROOT ? 0 : in_kernel;
	if (!needs_stitching(raw, end))
		count = kept + stacks_follow(stacks, &found.stack, frames + kept, count - kept);
	found.frames = count ? xmemdup(frames, count * sizeof(*frames)) : NULL;
	found.frame_count = (uint32_t)count;
	found.kernel_frame_count = (uint32_t)MIN(in_kernel, count);
	return found;
}

// The kernel's copy ends at the first page that was never touched, as in a large array that is half
// used. Touching such pages lets later copies pass. The frames below tend to have more of them, but
// a first thread's stack would grow if those were read.
static void bridge_hole(struct recorder *r, struct live_thread *thread,
			const struct raw_sample *raw, const struct walk *walk)
{
	const struct stack_memory *stack = &raw->stack;
	uint64_t end = stack->start + stack->copy.size;
	uint64_t wanted = walk_frame_address(walk) ?: end;
	if (end % LEAST_PAGE_BYTES || wanted - stack->start > BRIDGED_BYTES)
		return;
	// The samples that were taken before the first of them was handled all show the same hole.
	if (end == thread->bridged_at && raw->time_ns < thread->bridged_ns)
		return;
	thread->bridged_at = end;
	thread->bridged_ns = monotonic_ns();
	live_memory_touch(&r->live, thread->tid, end, BRIDGED_BYTES);
	if (thread->tid != thread->process->account.pid)
		live_memory_touch(&r->live, thread->tid, stack->start - BRIDGED_BYTES,
				  BRIDGED_BYTES);
}

static bool is_wanted(const struct recorder *r, const struct raw_sample *raw)
{
	return !r->ledger.is_paused && raw->time_ns >= r->ledger.active_since_ns;
}

// Takes over the frames. `cut` is the walk if it needs stitching.
static void add(struct recorder *r, struct live_thread *thread, const struct raw_sample *raw,
		struct early_walk *found, const struct walk *cut)
{
	thread->account.cpu = raw->cpu;
	usable_cpus_see(&r->usable_cpus, thread->tid, raw->time_ns);
	struct queued_sample entry = {
		.sample =
			{
				.time_ns = (uint64_t)raw->time_ns,
				.weight_ns = (uint64_t)raw->period_ns,
				.thread = thread->account.id,
				.stack = found->stack,
				.cpu = raw->cpu,
				.kind = found->kind,
				.concurrency = MAX(r->schedule.runnable, 1U),
				.event = raw->event,
			},
		.frames = take_pointer(&found->frames),
		.frame_count = found->frame_count,
		.kernel_frame_count = found->kernel_frame_count,
		.spare_frame_count = found->spare_frame_count,
	};
	if (!raw->event) {
		ledger_sample(&r->ledger, &thread->account, raw->period_ns, raw->time_ns);
		entry.account = thread->process->account.pid;
	}
	if (cut) {
		bridge_hole(r, thread, raw, cut);
		entry.cut_point = stitcher_add(&r->stitcher, thread->tid, cut);
	}
	sample_queue_push(&r->queue, entry);
}

void recorder_add_walked(struct recorder *r, struct live_thread *thread,
			 const struct raw_sample *raw, enum walk_end end)
{
	if (!is_wanted(r, raw))
		return;
	struct early_walk found = sum_up(&r->stacks, &r->walker, &r->walk, raw, end);
	add(r, thread, raw, &found, needs_stitching(raw, end) ? &r->walk : NULL);
}

void recorder_sample(struct recorder *r, struct live_thread *thread, const struct raw_sample *raw)
{
	if (is_wanted(r, raw))
		recorder_add_walked(r, thread, raw, recorder_walk(r, thread->process, raw));
}

void early_walk_deinit(struct early_walk *early)
{
	if (early->cut)
		walk_deinit(early->cut);
	free(early->cut);
	free(early->frames);
}

static struct walk *copy_of_walk(const struct walk *walk)
{
	struct walk *copy = xmemdup(walk, sizeof(*walk));
	copy->frames.items =
		xmemdup(walk->frames.items, walk->frames.count * vec_item_size(&walk->frames));
	copy->frames.capacity = walk->frames.count;
	return copy;
}

void recorder_walk_early(struct recorder *r, struct walker *walker, struct walk *walk, pid_t pid,
			 const struct raw_sample *raw, struct early_walk *early)
{
	struct live_process *process = tasks_process(&r->tasks, pid);
	if (!process || process->is_entering_program || !raw->regs.known || !is_wanted(r, raw))
		return;
	// The rules of JIT code change with records that leave the version as it is.
	bool meets_dynamic_code = false;
	struct code_space space = tasks_code_of(process);
	space.wanted_dynamic_row = &meets_dynamic_code;
	enum walk_end end = walk_sample(walker, &space, raw, walk);
	if (meets_dynamic_code)
		return;
	*early = sum_up(&r->stacks, walker, walk, raw, end);
	early->space_version = space.version;
	early->cut = needs_stitching(raw, end) ? copy_of_walk(walk) : NULL;
}

bool recorder_add_early(struct recorder *r, struct live_thread *thread,
			const struct raw_sample *raw, struct early_walk *early)
{
	if (early->space_version != thread->process->space_version || !is_wanted(r, raw))
		return false;
	add(r, thread, raw, early, early->cut);
	return true;
}
