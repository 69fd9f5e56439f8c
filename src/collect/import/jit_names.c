#include "collect/import/jit_names.h"

#include "base/clock.h"
#include "language/jit/jit_map.h"

#include <limits.h>
#include <signal.h>

#define MOST_MAP_BYTES (UINT64_C(1) << 32)
// Between the clock of the records and that of /proc and of files.
#define SLACK_NS NS_PER_SECOND

// A file that changed after the recording may be that of a later process with the same pid.
static void read_map(const struct recorded_processes *processes,
		     const struct recorded_process *recorded, const struct listener *listener)
{
	const struct provenance *provenance = processes->files->provenance;
	struct jit_process process;
	struct jit_map map;
	jit_process_init(&process, (pid_t)recorded->pid, processes->trace,
			 recorded->dynamic_code->id);
	bool still_runs = recorded->live_threads && kill(process.pid, 0) == 0 &&
			  process.started_ns <= (int64_t)provenance->now_ns;
	if (!still_runs)
		process.started_ns = (int64_t)recorded->born_ns - SLACK_NS;
	jit_map_init(&map, &process);
	struct stat status;
	if (lstat(map.path, &status) == 0 &&
	    (still_runs || provenance_is_past(provenance, status.st_mtim))) {
		jit_map_read(&map, monotonic_ns(), MOST_MAP_BYTES);
		jit_map_finish(&map);
	}
	if (process.warning)
		tell(listener, MESSAGE_WARNING, "%s", process.warning->message);
	jit_map_deinit(&map);
	jit_process_deinit(&process);
}

void jit_names_write(const struct recorded_processes *processes, const struct listener *listener)
{
	if (!provenance_is_this_boot(processes->files->provenance))
		return;
	for (size_t i = 0; i < processes->all.count; i++) {
		const struct recorded_process *process = processes->all.items[i];
		if (process->dynamic_code && process->dynamic_code->id && process->pid &&
		    process->pid <= INT_MAX &&
		    map_get(&processes->process_by_pid, process->pid) == i)
			read_map(processes, process, listener);
	}
}
