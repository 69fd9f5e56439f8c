#pragma once

#include "collect/link/service.h"

// NULL for one that this build lacks.
extern const struct link_service *const link_services[CHANNEL_SERVICES];
