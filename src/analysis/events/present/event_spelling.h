// What an event's name says, whichever tool spelled it.
#pragma once

#include "store/result/profile.h"

struct event_spelling {
	char *pmu;	// of "PMU/NAME/"; otherwise ""
	char *bare;	// without the PMU and the modifiers that leave its meaning alone
	uint32_t scope; // EVENT_USER_ONLY, EVENT_KERNEL_ONLY or 0; and perhaps EVENT_SOME_CORES
};

struct event_spelling event_spelling_of(const struct event *event);
void event_spelling_deinit(struct event_spelling *spelling);
