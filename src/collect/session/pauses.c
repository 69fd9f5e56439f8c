#include "collect/session/pauses.h"

#include "base/macros.h"
#include "collect/record/newcomers.h"
#include "collect/session/collection.h"

// How long a pause is sampled, in case the program resumes.
#define PATIENCE_NS (50 * NS_PER_MS)
// A sample of theirs weighs the time since the last, so the first after a waking weighs too little.
#define POLLED_PATIENCE_NS (250 * NS_PER_MS)
#define CHECK_PERIOD_NS (500 * NS_PER_MS)
// After a waking, the sampler stays on for this many times what that cost the program.
enum { REST_FACTOR = 50 };
#define LONGEST_REST_NS (5 * NS_PER_SECOND)

bool pauses_sampler_is_off(const struct collection *c)
{
	return c->recorder.ledger.is_paused;
}

// Switching thousands of events takes a while, so that happens outside the time that counts.
static int64_t resume_sampling(struct collection *c)
{
	links_set_off_since(&c->links, 0);
	c->sampler->methods->set_sampling(c->sampler, true);
	newcomers_introduce_all(&c->recorder.tasks);
	int64_t now_ns = monotonic_ns();
	recorder_resume(&c->recorder, now_ns);
	alarm_clear(&c->links.alarm);
	return now_ns;
}

static int64_t pause_sampling(struct collection *c)
{
	c->sampler->methods->set_sampling(c->sampler, false);
	recorder_prepare_pause(&c->recorder);
	int64_t now_ns = monotonic_ns();
	c->sampler->methods->drain(c->sampler, now_ns);
	recorder_pause(&c->recorder, now_ns);
	links_set_off_since(&c->links, now_ns);
	return now_ns;
}

static int64_t patience_ns(const struct collection *c)
{
	return c->sampler->is_polled ? POLLED_PATIENCE_NS : PATIENCE_NS;
}

// Switches the sampler on ahead of a target's resume.
static void stand_by(struct collection *c)
{
	if (alarm_was_given_up(&c->links.alarm) && !c->pauses.has_warned) {
		c->pauses.has_warned = true;
		tell(c->sampler->plan->listener, MESSAGE_WARNING,
		     "the program resumed the collection while Kelvin was held up, so what it did "
		     "until now has no samples and no CPU time; do not suspend Kelvin, or run it "
		     "again");
	}
	int64_t start_cpu_ns = own_cpu_ns(), now_ns = resume_sampling(c);
	int64_t rest_ns = (own_cpu_ns() - start_cpu_ns) * REST_FACTOR;
	c->pauses.stays_on_until_ns = now_ns + CLAMP(rest_ns, patience_ns(c), LONGEST_REST_NS);
	collection_write_state(c, TRACE_STANDING_BY, NULL, now_ns);
}

int64_t pauses_drain(struct collection *c, bool reads_all)
{
	struct links *links = &c->links;
	int64_t looked_ns = monotonic_ns();
	links_before_drain(links);
	int64_t now_ns = monotonic_ns();
	c->sampler->methods->drain(c->sampler, now_ns);
	// The first library that can resume gets its answer only once sampling is on. If the
	// sampler stays off, no record that is read next was made after a resume.
	if (pauses_sampler_is_off(c) &&
	    (links->alarm.is_set ? alarm_has_rung(&links->alarm) : links_may_resume(links)))
		stand_by(c);
	links_after_drain(links, reads_all);
	if (!links->is_behind)
		c->recorder.pauses.complete_until_ns = looked_ns;
	c->pauses.were_sampled |= links->context.is_paused && !pauses_sampler_is_off(c);
	return now_ns;
}

int64_t pauses_fit_sampler(struct collection *c, bool paused)
{
	int64_t now_ns = monotonic_ns();
	if (!paused)
		return pauses_sampler_is_off(c) ? resume_sampling(c) : now_ns;
	if (!pauses_sampler_is_off(c) && links_may_resume(&c->links)) {
		collection_write_state(c, TRACE_STANDING_BY, NULL, now_ns);
		return now_ns;
	}
	c->pauses.sampler_was_ever_off = true;
	if (!pauses_sampler_is_off(c))
		return pause_sampling(c);
	links_set_off_since(&c->links, now_ns);
	return now_ns;
}

// Returns whether the sampler may be switched off.
static bool set_alarm(struct collection *c, int64_t now_ns)
{
	struct links *links = &c->links;
	if (!links_may_resume(links))
		return true;
	if (!alarm_prepare(&links->alarm, links->context.board) ||
	    now_ns < MAX(links->context.paused_since_ns + patience_ns(c),
			 c->pauses.stays_on_until_ns))
		return false;
	c->pauses.checked_ns = now_ns;
	if (links_can_ring(links))
		return alarm_set(&links->alarm);
	c->pauses.stays_on_until_ns = now_ns + CHECK_PERIOD_NS;
	return false;
}

static bool can_still_ring(struct collection *c, int64_t now_ns)
{
	if (!c->links.alarm.is_set || now_ns - c->pauses.checked_ns < CHECK_PERIOD_NS)
		return true;
	c->pauses.checked_ns = now_ns;
	return links_can_ring(&c->links);
}

void pauses_follow(struct collection *c)
{
	struct links *links = &c->links;
	int64_t now_ns = monotonic_ns();
	// These two also repair what a target overwrote.
	links_set_off_since(links, links->context.off_since_ns);
	if (!links->alarm.is_set)
		alarm_clear(&links->alarm);
	if (pauses_sampler_is_off(c)) {
		if (!links->context.is_paused || !can_still_ring(c, now_ns))
			stand_by(c);
	} else if (links->context.is_paused && set_alarm(c, now_ns)) {
		c->pauses.sampler_was_ever_off = true;
		now_ns = pause_sampling(c);
		links_flush(links);
		collection_write_state(c, TRACE_ALIVE, NULL, now_ns);
		trace_writer_flush(c->trace);
	}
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
	if (!pauses_sampler_is_off(c))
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
	c->recorder.run_cpu_ns = c->pauses.sampler_was_ever_off ? 0 : total_cpu_ns;
	int64_t now_ns = pause_sampling(c);
	alarm_clear(&c->links.alarm);
	// What no sample explains may be booked to any of them.
	newcomers_introduce_all(&c->recorder.tasks);
	return now_ns;
}
