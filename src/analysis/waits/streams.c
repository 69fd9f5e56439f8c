#include "analysis/waits/streams.h"

const struct stream wait_stream = {
	.name = "wait",
	.beside = "cpu",
	.sum = "Wait Time",
	.brief = "Wait Time",
	.count = "Wait Count",
	.label = "sync-object",
	.timing = TIMING_BEGINS,
	.flags = STREAM_IS_MAJOR,
};

const struct stream preempted_stream = {
	.name = "preempted",
	.beside = "cpu",
	.sum = "Preempted Time",
	.brief = "Preempted Time",
	.timing = TIMING_BEGINS,
	.flags = STREAM_LACKS_STACKS,
};

const struct stream blame_stream = {
	.name = "blame",
	.beside = "cpu",
	.sum = "Caused Wait",
	.brief = "Caused Wait",
	.timing = TIMING_SHARED,
};

const struct label sync_object_label = {
	.key = "sync-object",
	.header = "Sync Object",
	.type_header = "Sync Object Type",
	.none = "[No known object]",
	.ranked_by = "Wait Time,CPU Time:Spin Time",
};

const char *const sync_type_names[SYNC_TYPES] = {
	[SYNC_MUTEX] = "Mutex",
	[SYNC_RWLOCK] = "Read-Write Lock",
	[SYNC_SPIN_LOCK] = "Spin Lock",
	[SYNC_CONDITION] = "Condition Variable",
	[SYNC_SEMAPHORE] = "Semaphore",
	[SYNC_BARRIER] = "Barrier",
	[SYNC_FUTEX] = "Futex",
	[SYNC_JOIN] = "Thread Join",
	[SYNC_CHILD] = "Child Process",
	[SYNC_SLEEP] = "Sleep",
	[SYNC_POLL] = "Poll",
	[SYNC_SIGNAL] = "Signal",
	[SYNC_FILE] = "File",
	[SYNC_SOCKET] = "Socket",
	[SYNC_PIPE] = "Pipe",
	[SYNC_PAGE_FAULT] = "Page Fault",
	[SYNC_SYSTEM_CALL] = "System Call",
	[SYNC_COLLECTOR] = "[Connecting to Kelvin]",
};
