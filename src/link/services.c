#include "link/services.h"

#include "counting/service.h"
#include "link/annotations.h"
#include "link/timer_samples.h"
#include "link/waits.h"

const struct link_service *const link_services[CHANNEL_SERVICES] = {
	[SERVICE_ITT] = &annotations_service,
	[SERVICE_COUNTER] = &counting_service,
	[SERVICE_INTERPOSE] = &waits_service,
	[SERVICE_TIMER] = &timer_service,
};
