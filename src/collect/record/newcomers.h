// A thread or process whose birth is seen while the sampler is off is a newcomer. The trace gets no
// record of it until it is introduced, so one that ends within the pause is never stored.
#pragma once

#include "collect/record/tasks.h"

// Call these before a record refers to it. They do nothing for one that is no newcomer.
void newcomer_introduce_process(struct live_process *process);
void newcomer_introduce_thread(struct live_thread *thread);

void newcomers_introduce_all(struct tasks *tasks);
