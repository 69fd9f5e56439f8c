// Reads how long threads have waited for a CPU. Switch records do not say when a blocked thread was
// woken, so finalization takes that from these readings.
#pragma once

#include "analysis/waits/collect/waits.h"

// Call before the thread's state changes to this.
void run_queue_see(struct waits *waits, struct live_thread *thread, enum run_state state);
// Reads the threads that were woken, for a small part of the time since the last call.
void run_queue_read(struct waits *waits, int64_t now_ns);
void run_queue_read_all(struct waits *waits);
// Reads those that were woken during the pause, which sets that time aside.
void run_queue_resume(struct waits *w);
