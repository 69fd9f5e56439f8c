// What this user may do with perf_event here, found by trying; and the cure for what is refused.
#pragma once

#include "base/error.h"

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

// An event with the settings that all of Kelvin's share: disabled, for user code, on its clock.
struct perf_event_attr perf_attr_of(uint32_t type, uint64_t config);
// A descriptor, or -1 with errno set.
int perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu);
// 0 if the kernel accepts the event for the caller, or else an errno value.
int perf_try(const struct perf_event_attr *attr);

// The name of the capability that allows all of perf_event here, without "CAP_".
const char *perf_capability(void);

// These give NULL if it works.
struct error *perf_check_sampling(void);
struct error *perf_check_kernel(void);
struct error *perf_check_whole_system(void);
