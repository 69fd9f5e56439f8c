// A result that is being shown, and read again as its collection goes on.
#pragma once

#include "present/report/report.h"
#include "present/serve/host.h"
#include "present/serve/tracks.h"

#include <pthread.h>

struct shown_result {
	const struct viewer_host *host;
	const struct result_folder *folder;

	pthread_rwlock_t lock; // held to read the next five, and to replace them
	struct profile profile;
	struct catalog catalog; // of its CPU time
	struct report_input input;
	unsigned version;
	bool is_live;

	pthread_mutex_t refresh_lock;
	int64_t next_refresh_ns;

	pthread_mutex_t tracks_lock;
	VEC(struct tracks *) tracks; // by the index of their lead; NULL until needed
};

// Needs deinit even after an error.
struct error *shown_result_init(struct shown_result *result, const struct viewer_host *host,
				const struct result_folder *folder);
void shown_result_deinit(struct shown_result *result);

// Reads a live result again if that is due, or `at_once`. Call it without the lock.
struct error *shown_result_refresh(struct shown_result *result, bool at_once);
// Indexes the timeline at the first call. Call it with the lock.
struct error *shown_result_tracks(struct shown_result *result, const struct stream *lead,
				  const struct tracks **tracks);
