// Turns a trace's changes of state into the elapsed time, pauses and marks of a profile.
#pragma once

#include "store/result/profile.h"
#include "store/trace/reader.h"

struct state_change {
	uint64_t time_ns;
	const char *label;
	enum trace_change change;
	bool by_program;
};

struct pause {
	uint64_t begin_ns, end_ns;
	uint64_t earlier_ns; // the length of all pauses before it
};

// Zero, with `profile` set, is ready.
struct timeline {
	struct profile *profile;
	bool started, ended;
	bool has_sampled_pauses;
	uint64_t start_ns;
	const char *end_reason;
	VEC(struct state_change) changes;
	VEC(struct pause) pauses;
	VEC(struct state_change) fresh_starts; // by each of which all earlier time was booked
};

void timeline_deinit(struct timeline *timeline);

// A time of the trace as one of the profile. The first that is asked for is the start.
uint64_t timeline_time(struct timeline *timeline, uint64_t time_ns);
void timeline_add(struct timeline *timeline, const struct trace_state *state);
// A pause or resume that the program asked for, at a time of the profile.
void timeline_add_request(struct timeline *timeline, uint64_t time_ns, bool pauses);
// Makes the intervals, and notes in the profile's info why it is partial, if it is.
void timeline_finish(struct timeline *timeline, const struct trace_health *health, bool live);

// The rest are for a finished timeline.

// Lowers `until_ns`, unless that is NULL, to when the answer next changes.
bool timeline_is_paused(const struct timeline *timeline, uint64_t time_ns, uint64_t *until_ns);
// The earliest moment whose time can have been booked at `time_ns`.
uint64_t timeline_booking_start(const struct timeline *timeline, uint64_t time_ns);
// How much of a range lies outside the pauses.
uint64_t timeline_active_ns(const struct timeline *timeline, uint64_t begin_ns, uint64_t end_ns);

// Adds a reason why the profile is partial, unless it has that one.
void note_partial(struct profile *profile, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
// Sets a key of the profile's info, unless the count is 0.
void note_count(struct profile *profile, const char *key, uint64_t count);
