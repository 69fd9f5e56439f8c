// The events of a recording. Their attributes say which fields each record has.
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "collect/import/format.h"

enum { MOST_RECORDED_EVENTS = 1024, MOST_EVENT_IDS = 1 << 23 };

struct recorded_event {
	struct perf_event_attr attributes;
	char *name; // NULL if the recording gives none
};

// Zero is empty.
struct recorded_events {
	VEC(struct recorded_event) all;
	struct map by_id;
	uint64_t id_count;
};

void recorded_events_deinit(struct recorded_events *events);

struct error *recorded_events_add(struct recorded_events *events, struct reader attributes,
				  struct reader ids);
void recorded_events_take_names(struct recorded_events *events, struct reader in);
void recorded_events_update(struct recorded_events *events, struct reader in);

// NULL if there is none.
const struct recorded_event *recorded_event_with_id(const struct recorded_events *events,
						    uint64_t id);
const struct recorded_event *recorded_event_of(const struct recorded_events *events,
					       const struct perf_record *record);
// 0 if the record has none, as with those that perf makes up for what ran before it.
uint64_t recorded_event_time(const struct recorded_event *event, const struct perf_record *record);

// It carries mappings and threads, and counts nothing.
bool recorded_event_is_dummy(const struct recorded_event *event);
// The recording's name, or else one made from the attributes. The caller frees it.
char *recorded_event_name(const struct recorded_event *event);
