#include "collect/session/pauses.h"

#include "collect/session/collection.h"

// Switching thousands of events takes a while, so that happens outside the time that counts.
static int64_t resume_sampling(struct collection *c)
{
	c->sampler->methods->set_sampling(c->sampler, true);
	int64_t now_ns = monotonic_ns();
	recorder_resume(&c->recorder, now_ns);
	return now_ns;
}

static bool is_sampling(const struct collection *c)
{
	return !c->recorder.ledger.is_paused;
}

int64_t pauses_drain(struct collection *c, bool reads_all)
{
	links_before_drain(&c->links);
	int64_t now_ns = monotonic_ns();
	c->sampler->methods->drain(c->sampler, now_ns);
	// A library gets its answer only once sampling is on.
	if (!is_sampling(c) && links_may_resume(&c->links))
		resume_sampling(c);
	links_after_drain(&c->links, reads_all);
	return now_ns;
}

static int64_t pause_sampling(struct collection *c)
{
	c->sampler->methods->set_sampling(c->sampler, false);
	int64_t now_ns = monotonic_ns();
	c->sampler->methods->drain(c->sampler, now_ns);
	recorder_pause(&c->recorder, now_ns);
	return now_ns;
}

int64_t pauses_fit_sampler(struct collection *c, bool paused)
{
	bool is_needed = !paused || links_may_resume(&c->links);
	c->pauses.sampler_was_ever_off |= !is_needed;
	c->pauses.were_sampled |= paused && is_needed;
	if (is_needed == is_sampling(c))
		return monotonic_ns();
	return is_needed ? resume_sampling(c) : pause_sampling(c);
}

// A target's pause is only a record in its pool, so all of those are read first.
bool collection_is_paused(struct collection *c)
{
	pauses_drain(c, true);
	links_flush(&c->links);
	return c->links.context.is_paused;
}

void collection_set_paused(struct collection *c, bool paused)
{
	if (paused == collection_is_paused(c))
		return;
	int64_t now_ns = pauses_drain(c, false);
	if (is_sampling(c))
		recorder_catch_up(&c->recorder, now_ns);
	now_ns = pauses_fit_sampler(c, paused);
	links_set_paused(&c->links, paused, now_ns);
	links_flush(&c->links);
	collection_write_state(c, paused ? TRACE_PAUSED : TRACE_RESUMED, NULL, now_ns);
	trace_writer_sync(c->trace);
}

// The total of a run includes its pauses, so it is of use only if the sampler was never off.
int64_t pauses_end_run(struct collection *c, int64_t total_cpu_ns)
{
	int64_t now_ns = pause_sampling(c);
	if (!c->pauses.sampler_was_ever_off && c->recorder.tasks.last_main_thread_id) {
		ledger_settle_total(&c->recorder.ledger, total_cpu_ns,
				    c->recorder.tasks.last_main_thread_id, now_ns);
		recorder_catch_up(&c->recorder, now_ns);
	}
	return now_ns;
}
