// The hardware and software events of a result. Each that was sampled has a stream.
#pragma once

#include "store/result/profile.h"

// The start of every event's columns. Typed without an event, it means the result's first.
#define ANY_EVENT_COLUMN "Hardware Event"
// The column of its count is named this, and then the event.
#define EVENT_COUNT_PREFIX ANY_EVENT_COLUMN " Count:"

// False for one that was only counted.
bool event_is_sampled(const struct event *event);
// False for one that never got a counter, whose count is not 0 but unknown.
bool event_was_counted(const struct event *event);
// The share of the time, up to 1, in which it had a counter.
double event_coverage(const struct event *event);

// By its name in any letter case; or NULL.
const struct event *profile_event(const struct profile *profile, const char *name);
// The first that is sampled and has samples, or else the first that is sampled; or NULL.
const struct event *profile_first_event(const struct profile *profile);

uint32_t profile_add_event_stream(struct profile *profile, const struct event *event);
// Once the events are final, and no samples are mixed: leaves a stream to each that is sampled and
// to no other, after all other streams and in the events' order.
void profile_declare_events(struct profile *profile);
