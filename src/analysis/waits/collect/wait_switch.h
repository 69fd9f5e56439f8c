// Says where a thread is about to wait, from the sample that the kernel takes as it switches away.
//
// A sample does not hold the number of the system call, and the kernel's stack, which would tell,
// doubles its cost. So each site of a call is an object of its own, whose type a peek supplies
// once any wait there is caught.
#pragma once

#include "collect/record/tasks.h"

struct recorder;
struct raw_sample;

struct wait_site {
	uint32_t object;
	enum sync_type type; // SYNC_UNKNOWN until a peek has told
};

// Zero is ready.
struct wait_sites {
	VEC(struct wait_site) all;
	struct map by_frames;
};

void wait_sites_deinit(struct wait_sites *sites);

// For a switch that is no preemption.
void wait_switch_see(struct recorder *recorder, struct live_thread *thread,
		     const struct raw_sample *raw);
// Whether a peek could add to what the switch told of this wait.
bool wait_switch_lacks(const struct wait_sites *sites, const struct wait_place *place);
// A peek found a thread at this place in a call of this type.
void wait_switch_learn(struct recorder *recorder, const struct live_thread *thread,
		       enum sync_type type);
