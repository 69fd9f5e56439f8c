#include "analysis/waits/collect/wait_switch.h"

#include "analysis/waits/collect/wait_stacks.h"
#include "base/intern.h"
#include "base/macros.h"
#include "collect/os/cpu.h"

#include <linux/futex.h>

enum {
	// Enough to get out of a function that makes any system call.
	SITE_FRAMES = 4,
	PAGE_BYTES = 4096,
};

// Of the walk just made. Sites count from 1.
static uint32_t find_site(struct waits *w)
{
	uint64_t key = 0;
	size_t first = wait_first_frame(w);
	for (size_t i = first; i < MIN(w->recorder->walk.frames.count, first + SITE_FRAMES); i++)
		key = hash_u64(key) + w->recorder->walk.frames.items[i].frame;
	uint32_t index =
		vec_intern(&w->sites, &w->site_by_frames, key, (struct wait_site){.key = key});
	w->sites.items[index].was_met = w->sites.items[index].is_recent = true;
	return index + 1;
}

// Hardly any other call takes an address and then one of these numbers.
static bool looks_like_futex(const uint64_t arguments[3])
{
	uint32_t operation = (uint32_t)arguments[1];
	return arguments[0] >= PAGE_BYTES && arguments[0] % sizeof(uint32_t) == 0 &&
	       (operation == FUTEX_WAIT_PRIVATE || operation == FUTEX_WAIT_BITSET_PRIVATE ||
		(operation & ~(uint32_t)FUTEX_PRIVATE_FLAG) ==
			(FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME));
}

void wait_switch_see(void *waits, struct live_thread *thread, const struct raw_sample *raw)
{
	struct waits *w = waits;
	struct live_process *process = thread->process;
	uint64_t pc = raw->regs.values[w->recorder->walker.arch->pc];
	// Until an exec returns, the registers are those of the program that it replaced.
	if (w->recorder->ledger.is_paused || !raw->regs.known ||
	    regs_are_foreign(&raw->regs, w->recorder->walker.arch) ||
	    !address_space_find(&process->space, pc))
		return;
	struct wait_place *place = &waits_of(thread)->off_cpu.place;
	*place = (struct wait_place){.pc = pc, .sp = raw->stack.start};
	wait_stack(w, process, &raw->regs, &raw->stack, place);
	struct code_space space = tasks_code_of(process);
	uint64_t arguments[SAMPLED_ARGUMENTS];
	if (!cpu_find_system_call(&space, &raw->regs, arguments)) {
		place->object = sync_object_of_type(&w->objects, process, SYNC_PAGE_FAULT);
		return;
	}
	if (place->is_for_collector) {
		place->object = sync_object_of_type(&w->objects, process, SYNC_COLLECTOR);
		return;
	}
	place->site = find_site(w);
	struct wait_site *site = &w->sites.items[place->site - 1];
	if (site->type == SYNC_FUTEX || (!site->type && looks_like_futex(arguments))) {
		place->object = sync_object_of_futex(&w->objects, process, arguments);
		return;
	}
	if (!site->object)
		site->object = sync_object_of_site(&w->objects, process, 0,
						   site->type ?: SYNC_SYSTEM_CALL);
	place->object = site->object;
}

bool wait_switch_lacks(const struct waits *w, const struct wait_place *place)
{
	enum sync_type type = place->site ? w->sites.items[place->site - 1].type : SYNC_UNKNOWN;
	// One site may wait on descriptors of any kind, and files have names.
	return !place->has_whole_stack || !type || type >= SYNC_FILE;
}

void wait_switch_learn(struct waits *w, struct live_thread *thread, enum sync_type type)
{
	struct wait_site *site = &w->sites.items[waits_of(thread)->off_cpu.place.site - 1];
	type = site->type && site->type != type ? SYNC_SYSTEM_CALL : type;
	if (site->object && type != site->type)
		sync_object_of_site(&w->objects, thread->process, site->object, type);
	site->type = type;
}
