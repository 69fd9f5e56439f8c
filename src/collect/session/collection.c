#include "collect/session/collection.h"

#include "base/cleanup.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/os/cpu.h"
#include "collect/os/platform.h"

#include <inttypes.h>

// With the wait for stitches, a killed collector then loses less than a second.
#define FLUSH_PERIOD_NS (500 * NS_PER_MS)

struct error *collection_open(struct collection *c, const struct sampling_plan *plan,
			      const bool analyses[COLLECTED_ANALYSES],
			      enum sampler_preference choice, int trace_fd)
{
	struct error *err = trace_writer_open(trace_fd, &c->trace);
	if (err)
		return err->hint ? err
				 : error_with_hint(err, "free some space, or name a folder "
							"elsewhere with -r DIR");
	flight_start(c);
	recorder_init(&c->recorder, c->trace, cpu_arch);
	c->recorder.tasks.listener = plan->listener;
	c->recorder.modules.debug_frames = plan->debug_frames;
	if (choice == PREFER_SIGNAL && !c->links.server.name)
		return error_with_hint(error_new("the signal sampler cannot reach the program"),
				       "raise those limits, or use -knob sampler=ptrace");
	for_each_analysis(analysis) {
		const struct analysis_collection *own = analysis_collections[analysis];
		if (analyses[analysis] && own->open)
			c->states[analysis] = own->open(&c->recorder);
		if (analyses[analysis] && own->observer)
			vec_push(&c->recorder.tasks.observations,
				 (struct observation){own->observer, c->states[analysis]});
	}
	TRY(sampler_open(choice, plan, &c->recorder, &c->sampler));
	links_begin(&c->links, c->sampler, c->states);
	platform_describe(c->trace);
	trace_write_info(c->trace, INFO_INTERVAL_NS, "%" PRId64,
			 MAX(plan->interval_ns, c->recorder.ledger.interval_ns));
	for_each_analysis(analysis) {
		if (analyses[analysis] && analysis_collections[analysis]->begin)
			analysis_collections[analysis]->begin(c->states[analysis], c->sampler);
	}
	return NULL;
}

void collection_deinit(struct collection *c)
{
	links_deinit(&c->links);
	if (c->sampler)
		c->sampler->methods->close(c->sampler);
	if (c->trace)
		error_free(trace_writer_close(c->trace));
	recorder_deinit(&c->recorder);
	flight_deinit(&c->flight);
	for_each_analysis(analysis) {
		if (c->states[analysis] && analysis_collections[analysis]->deinit)
			analysis_collections[analysis]->deinit(c->states[analysis]);
	}
}

void collection_write_state(struct collection *c, enum trace_change change, const char *text,
			    int64_t time_ns)
{
	trace_write(c->trace, &(struct trace_record){TRACE_STATE,
						     .state = {(uint64_t)time_ns, change, text}});
}

void collection_start(struct collection *c)
{
	bool paused = c->sampler->plan->start_paused;
	c->started_ns = c->flushed_ns = pauses_fit_sampler(c, paused);
	links_set_paused(&c->links, paused, c->started_ns);
	collection_write_state(c, TRACE_STARTED, NULL, c->started_ns);
	if (paused)
		collection_write_state(c, TRACE_PAUSED, NULL, c->started_ns);
	trace_writer_sync(c->trace);
}

int64_t collection_work(struct collection *c)
{
	int64_t now_ns = pauses_drain(c, false);
	int64_t wait_ns = recorder_tick(&c->recorder, now_ns);
	pauses_follow(c);
	if (now_ns - c->flushed_ns >= FLUSH_PERIOD_NS) {
		if (!pauses_sampler_is_off(c)) {
			links_flush(&c->links);
			collection_write_state(c, TRACE_ALIVE, NULL, now_ns);
		}
		flight_work(c, now_ns);
		trace_writer_flush(c->trace);
		c->flushed_ns = now_ns;
	}
	return c->links.is_behind ? 0 : wait_ns;
}

static void store_all_with(struct collection *c, enum trace_change change, const char *text)
{
	int64_t now_ns = pauses_drain(c, true);
	recorder_catch_up(&c->recorder, now_ns);
	links_flush(&c->links);
	collection_write_state(c, change, text, now_ns);
	trace_writer_sync(c->trace);
}

void collection_mark(struct collection *c, const char *label)
{
	store_all_with(c, TRACE_MARKED, label);
}

void collection_store(struct collection *c, const char *token)
{
	c->recorder.wants_totals = true;
	store_all_with(c, TRACE_ALIVE, token);
}

struct error *collection_run_again(struct collection *c, int64_t total_cpu_ns)
{
	const struct sampling_plan *plan = c->sampler->plan;
	pauses_end_run(c, total_cpu_ns);
	struct sampler *next;
	// The old one closes only then, so that a failure leaves a collection that can be ended.
	TRY(perf_sampler_open(plan, &c->recorder, &next));
	c->sampler->methods->close(c->sampler);
	c->links.context.sampler = c->sampler = next;
	c->recorder.queue.drops_cpu_time = true;
	int64_t now_ns = pauses_fit_sampler(c, plan->start_paused);
	if (plan->start_paused != c->links.context.is_paused)
		collection_write_state(c, plan->start_paused ? TRACE_PAUSED : TRACE_RESUMED, NULL,
				       now_ns);
	links_set_paused(&c->links, plan->start_paused, now_ns);
	trace_write_info(c->trace, INFO_RUNS, "%" PRIu32, plan->run + 1);
	return NULL;
}

void collection_end(struct collection *c, const char *why_partial, int64_t total_cpu_ns)
{
	int64_t now_ns = pauses_end_run(c, total_cpu_ns);
	links_end(&c->links);
	c->sampler->methods->close(c->sampler);
	c->sampler = NULL;
	collection_write_state(c, TRACE_ENDED, why_partial, now_ns);
	trace_writer_sync(c->trace);
}

struct error *collection_close(struct collection *c)
{
	tasks_finish_jit(&c->recorder.tasks);
	modules_finish(&c->recorder.modules, c->recorder.tasks.listener);
	return trace_writer_close(take_pointer(&c->trace));
}
