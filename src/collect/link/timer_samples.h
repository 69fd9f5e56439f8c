// Hands the samples of the timers' library to the signal sampler.
#pragma once

#include "collect/link/service.h"

extern const struct link_service timer_service;
