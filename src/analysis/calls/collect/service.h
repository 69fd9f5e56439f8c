// The collector's side of call counting: it answers the counter library, and reads its counters.
#pragma once

#include "collect/link/service.h"

extern const struct link_service counting_service;
