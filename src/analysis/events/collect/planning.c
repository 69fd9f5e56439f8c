// The types of collection that are about events, and the events that a collection gets on the
// machine that runs it. The sampler then opens them beside its timer.
#include "analysis/events/collect/runs.h"
#include "analysis/events/pmu/pmu.h"
#include "base/cleanup.h"
#include "base/info_keys.h"
#include "collect/session/session.h"

#define DEFAULT_EVENTS "CPU_CLK_UNHALTED.THREAD,INST_RETIRED.ANY"
#define AS_EXPLORATION "ge", "The same as uarch-exploration.", "uarch-exploration"

static const struct collect_type types[] = {
	{"uarch-exploration", "ue",
	 "What holds the CPU up in each function: top-down shares, CPI and miss rates.",
	 .is_of_events = true, .next_steps = {"summary", "hw-events"}},
	{"general-exploration", AS_EXPLORATION},
	{"nehalem-general-exploration", AS_EXPLORATION},
	// It needs the timer only to place CPU time among pauses, tasks and frames.
	{"performance-snapshot", "ps",
	 "Counts for the whole program, and which analysis to run next.", .is_of_events = true,
	 .slowing = 4, .next_steps = {"summary"}},
	{"runsa", "runsa", "Sample the events of -knob event-config, beside CPU time.",
	 .is_of_events = true, .next_steps = {"hw-events", "top-down"}},
	{"runss", "runss", "Sample CPU time with the timer alone.", "hotspots"},
	{0},
};

// What planning found out, until there is a trace to write it to. Either may be NULL.
struct event_notes {
	const char *cpu_model;
	char *limits;
};

// Says in one line what it does instead where there are no counters.
static struct error *choose_events(struct session_plan *session, struct event_notes *notes)
{
	const char *type = session->analysis, *config = session->events.config;
	struct event_plan *plan = &session->sampling.events;
	bool is_of_time = !session->events.is_of_events;
	if (is_of_time && !config && !session->events.wants_counters)
		return NULL;
	scoped(pmu_machine) struct pmu_machine machine = {0};
	pmu_machine_read("", &machine);
	notes->cpu_model = machine.model ? machine.model->name : NULL;
	if (strcmp(type, "runsa") == 0 || (is_of_time && config))
		return pmu_plan_events(&machine, config ?: DEFAULT_EVENTS, plan);
	pmu_plan_analysis(&machine, is_of_time ? "hotspots" : type, plan);
	if (config)
		TRY(pmu_plan_events(&machine, config, plan));
	scoped_error struct error *no_counters = pmu_machine_check(&machine);
	if (!no_counters)
		return NULL;
	notes->limits =
		xasprintf("%s: %s.",
			  is_of_time ? "Sampling with the timer, without cycles and instructions"
				     : "Measuring CPU time and software events only",
			  no_counters->message);
	tell(session->sampling.listener, is_of_time ? MESSAGE_INFO : MESSAGE_WARNING, "%s",
	     notes->limits);
	return NULL;
}

static struct error *plan_events(struct session_plan *plan, void **state)
{
	*state = xcalloc(1, sizeof(struct event_notes));
	TRY(choose_events(plan, *state));
	if (plan->events.may_run_again)
		plan->sampling.runs = divide_into_runs(&plan->sampling.events);
	return NULL;
}

static void write_notes(void *state, const struct sampler *sampler)
{
	const struct event_notes *notes = state;
	if (notes->cpu_model)
		trace_write_info(sampler->recorder->trace, INFO_CPU_MODEL, "%s", notes->cpu_model);
	if (notes->limits)
		trace_write_info(sampler->recorder->trace, INFO_EVENT_LIMITS, "%s", notes->limits);
}

static void free_notes(void *state)
{
	free(((struct event_notes *)state)->limits);
	free(state);
}

const struct analysis_collection events_collection = {
	.types = types,
	.is_always_on = true, // any type takes -knob event-config
	.plan = plan_events,
	.begin = write_notes,
	.deinit = free_notes,
};
