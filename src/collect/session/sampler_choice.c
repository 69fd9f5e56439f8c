#include "collect/session/sampler_choice.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/info_keys.h"
#include "collect/link/obstacles.h"
#include "collect/perf/perf_access.h"
#include "collect/sampler/signal_probe.h"

#define PTRACE_CURE "'-knob sampler=ptrace', whose stops can cut the program's system calls short"

const char *const sampler_names[] = {
	[PREFER_PERF] = "perf", [PREFER_SIGNAL] = "signal", [PREFER_PTRACE] = "ptrace"};

static const struct planned_event *first_required_event(const struct sampling_plan *plan)
{
	vec_for_each(event, &plan->events) {
		if (!event->is_optional)
			return event;
	}
	return NULL;
}

static struct error *check_signals(const struct sampling_plan *plan, const char *program)
{
	if (!plan->is_launch)
		return error_new("the signal sampler cannot attach to a running process");
	const char *obstacle = program ? obstacle_to_libraries(program) : NULL;
	if (obstacle)
		return error_new("the signal sampler cannot enter %s, which %s",
				 path_basename(program), obstacle);
	return signal_probe();
}

static struct error *check_request(const struct sampling_plan *plan, const char *program,
				   enum sampler_preference request)
{
	const char *name = sampler_names[request];
	if (plan->whole_system)
		return error_with_hint(
			error_usage("the %s sampler cannot sample the whole machine", name),
			"leave out -knob sampler=%s, or use -target-pid", name);
	if (first_required_event(plan))
		return error_with_hint(error_usage("the %s sampler cannot count %s", name,
						   first_required_event(plan)->name),
				       "leave out -knob sampler=%s", name);
	struct error *err = request == PREFER_SIGNAL ? check_signals(plan, program) : NULL;
	return err ? error_with_hint(err, "leave out -knob sampler=signal, or use " PTRACE_CURE)
		   : NULL;
}

struct error *sampler_choose(const struct sampling_plan *plan, const char *program,
			     enum sampler_preference *preference)
{
	if (*preference == PREFER_SIGNAL || *preference == PREFER_PTRACE)
		return check_request(plan, program, *preference);
	scoped_error struct error *no_perf =
		plan->whole_system ? perf_check_whole_system() : perf_check_sampling();
	if (!no_perf || *preference == PREFER_PERF || plan->whole_system ||
	    first_required_event(plan)) {
		*preference = PREFER_PERF;
		return take_pointer(&no_perf);
	}
	scoped_error struct error *no_signals = check_signals(plan, program);
	if (no_signals)
		return error_with_hint(
			error_new("%s, and %s", no_perf->message, no_signals->message),
			"%s; or else use " PTRACE_CURE, no_perf->hint);
	tell(plan->listener, MESSAGE_WARNING, "%s, so Kelvin samples with a timer's signal; %s",
	     no_perf->message, no_perf->hint);
	*preference = PREFER_SIGNAL;
	return NULL;
}

struct error *sampler_open(enum sampler_preference choice, const struct sampling_plan *plan,
			   struct recorder *recorder, struct sampler **sampler)
{
	if (choice == PREFER_PERF)
		return perf_sampler_open(plan, recorder, sampler);
	if (plan->events.count) {
		trace_write_info(recorder->trace, INFO_EVENT_LIMITS,
				 "The %s sampler counts no events.", sampler_names[choice]);
		tell(plan->listener, MESSAGE_WARNING,
		     "the %s sampler counts no events, so the result has CPU time alone",
		     sampler_names[choice]);
	}
	return (choice == PREFER_SIGNAL ? signal_sampler_open : ptrace_sampler_open)(plan, recorder,
										     sampler);
}
