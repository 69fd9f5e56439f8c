// Names JIT code from /tmp/perf-PID.map, where the recorded process itself wrote that file.
#pragma once

#include "base/listener.h"
#include "collect/import/processes.h"

// Call it after the last record.
void jit_names_write(const struct recorded_processes *processes, const struct listener *listener);
