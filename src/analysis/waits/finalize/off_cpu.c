// Turns episodes into samples: the scheduler says how long a thread waited, and the call that it
// was in says for what.
#include "analysis/waits/finalize/episodes.h"

void layer_episodes(struct episodes *e)
{
	for (uint32_t i = 0; i < e->all.count; i++) {
		struct episode *episode = &e->all.items[i];
		if (episode->type <= EPISODE_CALL)
			episode->end_ns = plausible_end(&e->intake->stamper, episode->begin_ns,
							episode->end_ns);
		struct stretch stretch = {episode->begin_ns, episode->end_ns, episode->thread,
					  i + 1};
		if (episode->type == EPISODE_CALL || episode->type == EPISODE_PREEMPTED)
			layer_add(episode->type == EPISODE_CALL ? &e->calls : &e->preemptions,
				  stretch);
	}
	layer_flatten(&e->calls);
	layer_flatten(&e->preemptions);
}

static struct sample sample_of_wait(struct episodes *e, const struct episode *wait)
{
	struct sample row = {.stack = wait->stack ?: STACK_WAIT_UNSEEN,
			     .thread = wait->thread,
			     .cpu = NO_INDEX,
			     .kind = wait->flags & EPISODE_CONTINUES ? SAMPLE_CONTINUED
								     : SAMPLE_COMPLETE,
			     .labels = {wait->object},
			     .stream = intake_stream(e->intake, &wait_stream)};
	uint32_t index = layer_at(&e->calls, wait->thread, wait->begin_ns, NULL);
	if (!index)
		return row;
	struct episode *call = &e->all.items[index - 1];
	row.labels[0] = call->object ?: row.labels[0];
	if (call->stack && !(wait->flags & EPISODE_HAS_WHOLE_STACK))
		row.stack = call->stack;
	// A call that is woken and has to wait again is one wait.
	if (call->flags & EPISODE_CONTINUES)
		row.kind = SAMPLE_CONTINUED;
	call->flags |= EPISODE_CONTINUES;
	return row;
}

void add_off_cpu_samples(struct episodes *e)
{
	struct sample preempted = {.stack = STACK_PREEMPTED,
				   .cpu = NO_INDEX,
				   .stream = intake_stream(e->intake, &preempted_stream)};
	vec_for_each(episode, &e->all) {
		preempted.thread = episode->thread;
		if (episode->type <= EPISODE_PREEMPTED)
			stamper_add_pieces(&e->intake->stamper,
					   episode->type == EPISODE_BLOCKED
						   ? sample_of_wait(e, episode)
						   : preempted,
					   episode->begin_ns, episode->end_ns);
	}
}
