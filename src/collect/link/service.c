#include "collect/link/service.h"

void link_note_answer(struct link_context *context, struct link_asker asker)
{
	struct recorder *r = context->recorder;
	struct live_thread *thread = asker.tid ? tasks_thread(&r->tasks, asker.tid) : NULL;
	if (!thread)
		return;
	r->schedule.collector_object =
		sync_object_of_type(&r->objects, thread->process, SYNC_COLLECTOR);
	thread->account.schedule.asked_ns = asker.asked_ns;
	thread->account.schedule.answered_ns = monotonic_ns();
}
