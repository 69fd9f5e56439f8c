// The processes and threads of a recording, as of the record being handled. Those that were there
// before it began enter the trace only when they are sampled.
#pragma once

#include "collect/import/files.h"
#include "collect/record/address_space.h"

enum { MOST_MAPPINGS_OF_PROCESS = 1 << 16, MOST_MAPPINGS = 1 << 23 };

struct recorded_process {
	uint32_t id; // in the trace; 0 until it is defined there
	uint32_t pid, live_threads;
	char *name;
	uint64_t born_ns; // 0 if that was before the recording
	struct address_space space;
	uint64_t space_version;
	bool is_entering_program; // from an exec until the new program is first seen to run
	struct code_module *dynamic_code;
};

struct recorded_thread {
	uint32_t id, tid;
	bool continues, has_ended;
	struct recorded_process *process;
	char name[TASK_NAME_BYTES];
	uint64_t renamed_ns; // while that name waits for a sample to need it; otherwise 0
};

struct recorded_processes {
	struct recorded_files *files;
	struct trace_writer *trace;
	VEC(struct recorded_process *) all;
	VEC(struct recorded_thread *) threads;
	struct map process_by_pid, thread_by_ids;
	// A sample may follow its thread's exit, so these keep their mappings until room is needed.
	VEC(struct recorded_process *) ended;
	size_t mapping_count;
	uint64_t last_space_version, dropped_mappings;
	uint32_t last_process_id, last_thread_id;
	bool marks_execs; // as far as has been seen
};

void recorded_processes_deinit(struct recorded_processes *processes);

// One that was never announced is made up.
struct recorded_thread *recorded_thread_of(struct recorded_processes *processes, uint32_t pid,
					   uint32_t tid);
// Defines the thread, and each of its names, in the trace on first use.
uint32_t recorded_thread_id(struct recorded_processes *processes, struct recorded_thread *thread);

// For PERF_RECORD_COMM, FORK and EXIT, at a time of 0 for what came before the recording. Returns
// false if the record is damaged.
bool recorded_processes_take(struct recorded_processes *processes, const struct perf_record *record,
			     uint64_t time_ns);
void recorded_processes_map(struct recorded_processes *processes,
			    const struct perf_mapping *recorded, uint64_t time_ns);
