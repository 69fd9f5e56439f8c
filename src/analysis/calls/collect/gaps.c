#include "analysis/calls/collect/gaps.h"

#include "analysis/calls/collect/tally.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "collect/link/obstacles.h"

#include <limits.h>

#define ANY_LIBRARY UINT32_MAX
// A polling sampler may take the next program's mappings for those of the one before an exec.
#define DOUBT_NS NS_PER_SECOND

// Beyond this, each module's further gaps are not written: its sums are spoiled already.
enum { MOST_RECORDS = 1 << 20 };

static const char why_not[] =
	"it also ran in a process without Kelvin's library, as one with an environment of its own; "
	"'-group-by process-id,function' has the others' counts";

void gaps_deinit(struct gaps *gaps)
{
	intern_pool_deinit(&gaps->paths);
	map_deinit(&gaps->covered);
	vec_deinit(&gaps->list);
}

static uint32_t number_of(struct gaps *gaps, const char *path)
{
	return intern_bytes(&gaps->paths, path, strlen(path));
}

void gaps_cover(struct gaps *gaps, const struct live_process *process, const char *path)
{
	uint32_t number = number_of(gaps, path);
	map_put(&gaps->covered, map_pair(process->id, number), 0);
	int64_t doubted_ns = monotonic_ns() - DOUBT_NS;
	for (size_t i = gaps->list.count; gaps->is_polled && i--;) {
		struct counting_gap *gap = &gaps->list.items[i];
		if (gap->noted_ns < doubted_ns)
			break;
		if (gap->pid == process->account.pid && gap->path == number)
			gap->process = 0;
	}
}

// A child of fork, vfork or clone has its parent's trampolines, and so counts without asking.
static bool cover_inherited(struct gaps *gaps, const struct live_process *process)
{
	bool has_any = false;
	vec_for_each(mapping, &process->space.mappings) {
		const struct stand_in *laid = stand_in_at(gaps->stand_ins, mapping);
		const struct planned_module *planned =
			laid ? planner_find(gaps->planner, (uint32_t)laid->plan) : NULL;
		if (planned)
			gaps_cover(gaps, process, planned->path);
		has_any |= planned != NULL;
	}
	return has_any;
}

void gaps_check_process(struct gaps *gaps, const struct live_process *process)
{
	bool is_complete = cover_inherited(gaps, process) && !gaps->counts_libraries;
	scoped(map) struct map seen = {0};
	vec_for_each(mapping, &process->space.mappings) {
		if (mapping->module->type != TRACE_MODULE_FILE)
			continue;
		uint32_t path = number_of(gaps, mapping->module->path);
		uint32_t fresh = (uint32_t)seen.count;
		if (map_intern(&seen, path, fresh) != fresh)
			continue;
		if (!is_complete &&
		    map_get(&gaps->covered, map_pair(process->id, path)) == MAP_NONE)
			vec_push(&gaps->list,
				 (struct counting_gap){process->id, process->account.pid, path,
						       monotonic_ns()});
		map_remove(&gaps->covered, map_pair(process->id, path));
	}
}

// perf_event lets go of a process that gains privileges.
bool gaps_may_miss(const struct gaps *gaps, int program_fd)
{
	return gaps->is_polled || gains_privileges(program_fd);
}

void gaps_note_child(struct gaps *gaps, uint32_t process, int program_fd)
{
	scoped_free char *link = xasprintf("/proc/self/fd/%d", program_fd);
	char path[PATH_MAX] = "";
	if (readlink(link, path, sizeof(path) - 1) > 0)
		vec_push(&gaps->list,
			 (struct counting_gap){process, 0, number_of(gaps, path), monotonic_ns()});
	if (gaps->counts_libraries && may_share_libraries(program_fd))
		vec_push(&gaps->list,
			 (struct counting_gap){process, 0, ANY_LIBRARY, monotonic_ns()});
}

const char *gaps_write(struct gaps *gaps, struct trace_writer *trace,
		       struct planned_module *planned, bool is_last)
{
	size_t certain = gaps->list.count;
	if (gaps->is_polled && !is_last)
		certain = vec_count_at_most(&gaps->list, noted_ns, monotonic_ns() - DOUBT_NS);
	uint32_t path = number_of(gaps, planned->path);
	bool has_any = false;
	for (; planned->gaps.checked < certain; planned->gaps.checked++) {
		const struct counting_gap *gap = &gaps->list.items[planned->gaps.checked];
		bool applies =
			gap->path == path || (gap->path == ANY_LIBRARY && planned->gaps.is_library);
		if (!applies || !gap->process ||
		    (planned->gaps.is_spoiled && gaps->written_records > MOST_RECORDS))
			continue;
		struct call_tally tally;
		call_tally_init(&tally, trace, &planned->plan, gap->process, planned->module);
		call_tally_spoil(&tally, why_not);
		call_tally_deinit(&tally);
		gaps->written_records += planned->plan.offsets.count;
		has_any = planned->gaps.is_spoiled = true;
	}
	return has_any ? why_not : NULL;
}

static uint32_t renumbered(struct gaps *gaps, const struct intern_pool *old, uint32_t path)
{
	return path == ANY_LIBRARY ? path : number_of(gaps, old->entries.items[path].bytes);
}

void gaps_forget(struct gaps *gaps, const struct tasks *tasks, int64_t stale_ns)
{
	size_t old = vec_count_at_most(&gaps->list, noted_ns, stale_ns);
	vec_drop_front(&gaps->list, old);
	vec_for_each(planned, &gaps->planner->all) {
		(*planned)->gaps.checked -= MIN((*planned)->gaps.checked, old);
		(*planned)->gaps.is_spoiled = false;
	}
	gaps->written_records = 0;

	scoped(intern_pool) struct intern_pool paths = gaps->paths;
	scoped(map) struct map covered = gaps->covered;
	scoped(map) struct map live = {0};
	gaps->paths = (struct intern_pool){0};
	gaps->covered = (struct map){0};
	vec_for_each(gap, &gaps->list) {
		gap->path = renumbered(gaps, &paths, gap->path);
		trace_keep(tasks->trace, TRACE_PROCESS, gap->process);
	}
	vec_for_each(process, &tasks->processes)
		map_put(&live, (*process)->id, 0);
	map_for_each(slot, &covered) {
		uint32_t process = (uint32_t)(slot->key >> 32);
		if (map_get(&live, process) != MAP_NONE)
			map_put(&gaps->covered,
				map_pair(process, renumbered(gaps, &paths, (uint32_t)slot->key)),
				0);
	}
}
