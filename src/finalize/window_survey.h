// A first reading of a ring buffer's trace, which finds where its window begins and who lived in
// it.
#pragma once

#include "base/intern.h"
#include "store/trace/reader.h"

struct surveyed_thread {
	struct trace_thread record;
	uint64_t exit_ns;     // 0 if it has not ended
	uint32_t predecessor; // the index of the thread that it continues, or MAP_NONE
	bool is_gone;	      // it ended before the window
	bool is_revived;      // but something in the window refers to it
};

// Zero is ready.
struct survey {
	uint64_t begin_ns, end_ns; // of the window
	uint64_t segment_ns;	   // when the segment began in which it begins; 0 for the first
	uint64_t flushed_ns;	   // the last flush before it, or 0
	uint64_t started_ns, start_unix_ns; // of the collection
	VEC(struct surveyed_thread) threads;
	struct map thread_by_id;
	struct map live_processes;

	// The rest is its own.
	uint64_t window_ns, first_ns;
	bool has_records;
	VEC(struct trace_state) states;
	struct map thread_by_tid;
	struct intern_pool names;
};

void survey_deinit(struct survey *survey);

// Show it each record, and then finish it.
trace_visitor survey_see;
void survey_finish(struct survey *survey);

// NULL if the trace does not define it.
struct surveyed_thread *survey_thread(const struct survey *survey, uint32_t id);
uint32_t survey_process_of(const void *survey, uint32_t thread);
