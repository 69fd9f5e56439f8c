// The hardware and software events of a result. Each has samples of its own, whose weights are
// counts of it, so any query can be run on an event in place of CPU time.
#pragma once

#include "store/result/profile.h"

// Its columns are named this, and then the event.
#define EVENT_COUNT_PREFIX "Hardware Event Count:"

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
// Whether it was collected for its events rather than for its time.
bool profile_is_about_events(const struct profile *profile);

// The same profile, with the event's samples in place of its own. It borrows all that it has.
struct profile profile_of_event(const struct profile *profile, const struct event *event);
