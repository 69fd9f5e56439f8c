// Says where a thread is about to wait, from the sample that the kernel takes as it switches away.
//
// A sample does not hold the number of the system call, and the kernel's stack, which would tell,
// doubles its cost. So each site of a call is an object of its own, whose type a peek supplies
// once any wait there is caught.
#pragma once

#include "analysis/waits/collect/waits.h"

// As an observer's `blocking`.
void wait_switch_see(void *waits, struct live_thread *thread, const struct raw_sample *raw);
// Whether a peek could add to what the switch told of this wait.
bool wait_switch_lacks(const struct waits *waits, const struct wait_place *place);
// A peek found a thread at this place in a call of this type.
void wait_switch_learn(struct waits *waits, struct live_thread *thread, enum sync_type type);
