#include "collect/link/services.h"

#include "analysis/annotations/collect/service.h"
#include "analysis/calls/collect/service.h"
#include "analysis/waits/collect/service.h"
#include "collect/link/timer_samples.h"

const struct link_service *const link_services[CHANNEL_SERVICES] = {
	[SERVICE_ITT] = &annotations_service,
	[SERVICE_COUNTER] = &counting_service,
	[SERVICE_INTERPOSE] = &waits_service,
	[SERVICE_TIMER] = &timer_service,
};
