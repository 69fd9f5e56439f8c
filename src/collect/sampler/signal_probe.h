// Finds out how this kernel delivers the signal of a CPU-time timer.
#pragma once

#include "base/error.h"

// NULL if the signal waits until a system call has returned, and so can change no call's result.
// Linux does that from 5.10 on x86-64, and from 5.16 on aarch64.
struct error *signal_probe(void);
