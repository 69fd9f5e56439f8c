// What the kernel and the CPU allow for a planned event, found by trying.
#pragma once

#include "base/error.h"
#include "collect/perf/event_plan.h"

#include <linux/perf_event.h>
#include <sys/types.h>

// With the first of its encodings that this CPU has. A descriptor, or -1 with errno set.
int event_open(const struct planned_event *event, struct perf_event_attr attr, pid_t tid, int cpu,
	       int group_fd);
// Whether opening failed because that CPU has no such event.
bool event_is_absent(int errnum);

// Sets the event's scope in `attr`, which excludes the kernel if that may not be sampled, and its
// precision. `is_everywhere` says whether every CPU has the event.
struct error *event_probe(const struct planned_event *event, struct perf_event_attr *attr,
			  bool *is_everywhere);
