// What a result with waits declares.
#pragma once

#include "analysis/waits/info_keys.h"
#include "base/sync_type.h"
#include "store/result/stream.h"

// A wait, and the time in which a thread could have run but had no CPU.
extern const struct stream wait_stream, preempted_stream;
// Others waited for a lock that this thread and stack went on to release.
extern const struct stream blame_stream;
// Waits, blame and the CPU time inside a waiting call have one. The types are enum sync_type.
extern const struct label sync_object_label;
// NULL for a type that has no name.
extern const char *const sync_type_names[SYNC_TYPES];
