// Writes the JSON Trace Event Format, and gives each thread of a profile its tracks.
#pragma once

#include "store/result/profile.h"

#include <stdio.h>

// Slices of one track must nest, so what does not nest with each other has a track each.
enum thread_track_kind {
	TRACK_OF_STACKS,
	TRACK_OF_TASKS,
	TRACK_OF_REGIONS,
	TRACK_OF_LASTING, // samples that last, such as waits
	TRACK_OF_UNSAMPLED
};

struct event_track {
	uint64_t pid, tid;
};

// Zero, with the first two set, is ready.
struct trace_events {
	const struct profile *profile;
	FILE *out;
	bool has_events;
	VEC(struct event_track) tracks;
	struct map track_by_thread_and_kind, track_by_ids, named_processes, thread_by_ids;
	struct buffer text;
};

void trace_events_deinit(struct trace_events *events);

// Its number, from 0. A thread that an exec carried over keeps its tracks.
uint32_t thread_track(struct trace_events *events, uint32_t thread, enum thread_track_kind kind);
// That of what belongs to no process.
uint32_t collection_track(struct trace_events *events, const char *name);

// What the format says of every event.
struct trace_event_head {
	uint32_t track;
	const char *category, *name;
	uint64_t time_ns;
};

// Writes an event up to its closing brace, which follows any further members. `phase` is the
// format's letter for its type.
void event_begin(struct trace_events *events, char phase, struct trace_event_head head);
void event_slice(struct trace_events *events, struct trace_event_head head, uint64_t length_ns);
// The new value of a counter of the track's process.
void event_counter(struct trace_events *events, struct trace_event_head head, double value);
// Not nested on the track, but among its process's spans of that name.
void event_free_slice(struct trace_events *events, struct trace_event_head head, uint64_t length_ns,
		      uint64_t id);
