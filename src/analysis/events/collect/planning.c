#include "collect/session/session_events.h"

#include "analysis/events/pmu/pmu.h"
#include "base/info_keys.h"

#define DEFAULT_EVENTS "CPU_CLK_UNHALTED.THREAD,INST_RETIRED.ANY"

struct error *plan_events(const char *analysis, const struct event_request *request,
			  const struct listener *listener, struct event_plan *plan,
			  struct event_notes *notes)
{
	bool is_of_time = strcmp(analysis, "hotspots") == 0 || strcmp(analysis, "threading") == 0;
	if (strcmp(analysis, "runsa") == 0 || (is_of_time && request->config)) {
		pmu_plan_analysis("runsa", plan, &notes->cpu_model);
		return pmu_plan_events(request->config ?: DEFAULT_EVENTS, plan);
	}
	if (is_of_time && !request->wants_counters)
		return NULL;
	pmu_plan_analysis(is_of_time ? "hotspots" : analysis, plan, &notes->cpu_model);
	if (request->config)
		TRY(pmu_plan_events(request->config, plan));
	scoped_error struct error *no_counters = pmu_check_counters();
	if (!no_counters)
		return NULL;
	notes->limits =
		xasprintf("%s: %s.",
			  is_of_time ? "Sampling with the timer, without cycles and instructions"
				     : "Measuring CPU time and software events only",
			  no_counters->message);
	tell(listener, is_of_time ? MESSAGE_INFO : MESSAGE_WARNING, "%s", notes->limits);
	return NULL;
}

void event_notes_write(const struct event_notes *notes, struct trace_writer *trace)
{
	if (notes->cpu_model)
		trace_write_info(trace, INFO_CPU_MODEL, "%s", notes->cpu_model);
	if (notes->limits)
		trace_write_info(trace, INFO_EVENT_LIMITS, "%s", notes->limits);
}

void event_notes_deinit(struct event_notes *notes)
{
	free(notes->limits);
}
