// The plan for the events that a user names.
#include "analysis/events/pmu/encode.h"
#include "analysis/events/pmu/pmu.h"
#include "analysis/events/pmu/precision.h"
#include "base/cleanup.h"

// Asking for one of user and kernel code leaves out the other, unless that is asked for too.
static struct error *apply_request(const struct event_spec *request, struct planned_event *event)
{
	event->excludes_user =
		request->user == WISH_NO || (!request->user && request->kernel == WISH_YES);
	event->excludes_kernel =
		request->kernel == WISH_NO || (!request->kernel && request->user == WISH_YES);
	if (event->excludes_kernel && (event->excludes_user || event->needs_kernel))
		return error_with_hint(error_usage(event->excludes_user
							   ? "it excludes both user and kernel code"
							   : "it happens only in the kernel"),
				       "leave out the modifier that excludes the kernel");
	event->needs_kernel |= request->kernel == WISH_YES || event->excludes_user;
	if (request->has_period)
		event->period = request->period;
	return NULL;
}

static struct error *plan_event(const struct pmu_machine *machine, const char *text,
				struct event_plan *plan)
{
	scoped(event_spec) struct event_spec request = {0};
	struct planned_event event = {0};
	TRY(event_spec_parse(text, &request));
	TRY(encode_request(machine, &request, &event));
	TRY(apply_request(&request, &event));
	TRY(choose_precision(machine, &request, &event));
	const char *label = buffer_text(&request.label);
	vec_for_each(earlier, plan) {
		if (strcmp(earlier->name, label) != 0)
			continue;
		if (earlier->period == event.period)
			return NULL;
		return error_with_hint(error_usage("it is given twice, with different periods"),
				       "keep one of them");
	}
	if (plan->count == MOST_PLANNED_EVENTS)
		return error_with_hint(
			error_usage("a collection takes at most %d events", MOST_PLANNED_EVENTS),
			"share them among several collections");
	event.name = xstrdup(label);
	vec_push(plan, event);
	return NULL;
}

struct error *pmu_plan_events(const struct pmu_machine *machine, const char *config,
			      struct event_plan *plan)
{
	static const char separators[] = ", \t\r\n";
	if (!config[strspn(config, separators)])
		return error_with_hint(error_usage("event-config names no event"),
				       "-event-list shows what this machine has");
	while (*(config += strspn(config, separators))) {
		scoped_free char *text = xstrndup(config, event_text_length(config));
		struct error *err = plan_event(machine, text, plan);
		if (err)
			return error_with_prefix(err, "cannot count '%s'", text);
		config += strlen(text);
	}
	return NULL;
}
