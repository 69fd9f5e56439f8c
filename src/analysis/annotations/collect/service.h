// The service for the ITT library: turns what programs announce into records of the trace.
#pragma once

#include "collect/link/service.h"

extern const struct link_service annotations_service;
