// Keeps the recorder of a ring buffer from growing, by making it forget what is no longer in use.
#pragma once

#include "collect/record/recorder.h"

// Names to the trace all that the recorder and its observers hold, and sweeps the trace. What is
// needed again afterwards is defined again. Every annotation up to `until_ns` must have been read.
void recorder_sweep(struct recorder *recorder, int64_t until_ns, const struct sweep *sweep);
