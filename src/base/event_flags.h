// What is known of an event. Traces and results both store these numbers, so they never change.
#pragma once

enum event_flag {
	EVENT_HAS_COUNT = 1, // otherwise its count is the sum of its samples
	EVENT_USER_ONLY = 2, // what happened in the kernel is not in it
	EVENT_KERNEL_ONLY = 4,
	EVENT_SOME_CORES = 8, // the other types of a hybrid CPU's cores lack it
};
