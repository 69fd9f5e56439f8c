// Hands the samples of the timers' library to the signal sampler.
#include "collect/link/libraries.h"
#include "collect/sampler/signal_sampler.h"

static void *open_service(struct link_context *context, void *analysis, uint32_t *options)
{
	(void)analysis;
	*options = signal_sampler_options(context->sampler);
	return context->sampler;
}

static void join(void *sampler, struct link_peer *peer)
{
	(void)sampler;
	peer->process->has_timer = true;
}

static bool take_record(void *sampler, struct link_peer *peer, const struct link_record *record)
{
	// To deliver it, the link has had to define its thread.
	if (record->type == TIMER_THREAD)
		return true;
	struct reader in = reader_of(record->payload.data, record->payload.size);
	const struct timer_sample *sample = (const void *)reader_take(&in, sizeof(*sample));
	return sample && signal_sampler_take(sampler, peer->process, record->thread, record->tid,
					     sample, (struct bytes){in.next, in.left});
}

static void note_drops(void *sampler, uint64_t total)
{
	signal_sampler_note_drops(sampler, total);
}

static const struct link_service service = {
	.open = open_service,
	.join = join,
	.record = take_record,
	.dropped = note_drops,
};

static const struct target_library library = {
	TIMER_LIBRARY,
	"target/timer",
	&service,
	.brings_samples = true,
};

#define WITH_COUNTERS "Hotspots, with cycles and instructions where the CPU can count them."

static const struct collect_type types[] = {
	{"hotspots", "hs",
	 "Where CPU time goes, by function, loop, line and instruction, with whole call stacks.",
	 .next_steps = {"hotspots", "top-down", "hotspots -loop-mode loop-only"}},
	{"lightweight-hotspots", "lh", WITH_COUNTERS, "hotspots", .wants_counters = true},
	{"advanced-hotspots", "ah", WITH_COUNTERS, "hotspots", .wants_counters = true},
	{"knc-hotspots", "hs", "The same as hotspots.", "hotspots"},
	{0},
};

const struct analysis_collection cpu_collection = {
	.types = types, .is_always_on = true, .library = &library};
