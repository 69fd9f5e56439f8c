// What the link to the targets passes between the signal sampler and its library.
#pragma once

#include "collect/sampler/sampler.h"
#include "target/shm/timer.h"

uint32_t signal_sampler_options(const struct sampler *sampler);
// `thread_id` is the trace's, for a thread that may have ended. The sample is untrusted; false if
// it makes no sense.
bool signal_sampler_take(struct sampler *sampler, struct live_process *process, uint32_t thread_id,
			 pid_t tid, const struct timer_sample *sample, struct bytes stack);
// The running total of samples that the targets had no room for.
void signal_sampler_note_drops(struct sampler *sampler, uint64_t total);
