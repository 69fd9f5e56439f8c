// What the analysis of waits holds on to when a ring buffer is swept.
#pragma once

#include "analysis/waits/collect/waits.h"

void waits_keep(void *waits, const struct sweep *sweep);
