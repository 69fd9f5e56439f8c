// The service of the library of waits: turns its calls, releases and regions into episodes.
#pragma once

#include "collect/link/service.h"

extern const struct link_service waits_service;
