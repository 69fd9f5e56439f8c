// Stops threads for an instant. Each is traced only from the request to the release, so between
// samples its signals, its children and any debugger are as without Kelvin.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "collect/os/cpu.h"

#include <sys/types.h>

// Zero is ready. SIGCHLD must be blocked in every other thread of the caller.
struct tracer {
	VEC(struct thread_stop *) stops;
};

void tracer_deinit(struct tracer *tracer);

// Takes over the stop, of which the first three members are set. A refusal is passed over.
void tracer_request(struct tracer *tracer, struct thread_stop *stop);
bool tracer_holds(const struct tracer *tracer, pid_t tid);
// Shows each thread that has stopped to `visit`, and releases it. One that has died is passed on
// to its parent.
void tracer_serve(struct tracer *tracer, void (*visit)(void *, const struct thread_stop *),
		  void *context);

// NULL if a child of the caller can be stopped.
struct error *ptrace_check(void);
struct error *ptrace_explain_refusal(pid_t pid, int errnum);
