// Lets a target that resumes the collection wake the collector, and wait until sampling is on.
//
// Both sides use only a futex on the board: a target may have lost its way to the socket since it
// connected, and must not be given a descriptor. A thread of the alarm's own waits on the futex.
#pragma once

#include "collect/sampler/sampler.h"
#include "target/shm/board.h"

#include <linux/futex.h>
#include <pthread.h>

// Zero is one that was never set. It must not move.
struct alarm {
	struct board *board; // NULL until the thread runs
	int fd;		     // readable after a ring
	pthread_t thread;
	_Atomic uint32_t owner; // the thread's id, once the kernel will tell targets of its death
	atomic_bool is_closing;
	struct robust_list_head death_notice;
	struct robust_list notice_entry;
	bool is_set;
};

void alarm_deinit(struct alarm *alarm);

// Starts the thread, unless it runs. False if it cannot.
bool alarm_prepare(struct alarm *alarm, struct board *board);
// If this is true, the board says that the collection is paused, and any resume will ring.
bool alarm_set(struct alarm *alarm);
bool alarm_has_rung(const struct alarm *alarm);
// Whether the target that rang has tired of waiting.
bool alarm_was_given_up(const struct alarm *alarm);
// Lets the targets go on. It does no harm to one that is not set.
void alarm_clear(struct alarm *alarm);

void alarm_add_fds(const struct alarm *alarm, struct poll_set *set);
