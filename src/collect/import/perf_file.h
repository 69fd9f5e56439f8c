// The forms of perf.data, as one run of records. The file form describes itself in sections before
// and after the records, and the pipe form in records of their own. A folder has a file of the
// first form, and more records in a file for each of perf's threads.
#pragma once

#include "collect/import/events.h"
#include "collect/import/facts.h"
#include "collect/import/stream.h"

struct perf_part {
	struct record_stream stream;
	uint64_t latest_ns;
	bool has_ended;
};

struct perf_file {
	struct recorded_events events;
	struct recorded_facts facts;
	char *why_partial; // the first reason why something is missing, or NULL
	bool has_aux_trace;
	uint64_t read_bytes, total_bytes; // the second is 0 if it is unknown
	int main_fd;

	VEC(struct perf_part) parts; // the main one first
	VEC(int) own_fds;
	size_t current;
	unsigned turn_left; // records to take from the current part
};

void perf_file_deinit(struct perf_file *file);

// `fd` must outlast the file, which starts as zero. If it has to be copied, that is done in the
// folder `scratch_fd`.
struct error *perf_file_open(struct perf_file *file, int fd, int scratch_fd);
// The next record of the kernel's, or the end of a round; valid until the next call.
bool perf_file_next(struct perf_file *file, struct timed_record *timed);

void perf_file_note_partial(struct perf_file *file, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
