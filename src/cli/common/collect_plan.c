#include "cli/common/collect_plan.h"

#include "cli/common/messages.h"
#include "collect/os/targets.h"
#include "collect/sampler/interval.h"

static int64_t asked_interval_ns(const struct arguments *arguments)
{
	static const double default_ms[] = {[DURATION_VERYSHORT] = 0.25,
					    [DURATION_SHORT] = 1,
					    [DURATION_MEDIUM] = 4,
					    [DURATION_LONG] = 16};
	double ms = argument_number(arguments, KNOB_SAMPLING_INTERVAL);
	if (ms == 0)
		ms = default_ms[argument_choice(arguments, OPTION_TARGET_DURATION_TYPE)] *
		     (collect_type_base(arguments->type)->slowing ?: 1);
	return (int64_t)(ms * NS_PER_MS);
}

static bool records_waits(const struct arguments *arguments)
{
	return collect_type_base(arguments->type)->analyses[COLLECTED_waits] ||
	       argument_flag(arguments, KNOB_ANALYZE_OPENMP);
}

bool counts_calls(const struct arguments *arguments)
{
	if (argument_given(arguments, KNOB_CALL_COUNTS))
		return argument_flag(arguments, KNOB_CALL_COUNTS);
	return argument_list(arguments, KNOB_CALL_COUNT_MODULES).count ||
	       argument_choice(arguments, KNOB_COLLECTION_DETAIL) == DETAIL_CALL_COUNTS;
}

static struct link_plan link_plan_of(const struct arguments *arguments)
{
	struct words modules = argument_list(arguments, KNOB_CALL_COUNT_MODULES);
	return (struct link_plan){
		.records_tasks = argument_flag(arguments, KNOB_USER_TASKS),
		.expects_itt = argument_given(arguments, KNOB_USER_TASKS) &&
			       argument_flag(arguments, KNOB_USER_TASKS),
		.counted_modules = modules.items,
		.counted_module_count = modules.count,
	};
}

const char *obstacle_to_more_runs(const struct arguments *arguments)
{
	if (!arguments->program || argument_flag(arguments, OPTION_ANALYZE_SYSTEM))
		return "a target that Kelvin does not start by itself";
	if (argument_number(arguments, OPTION_DURATION) > 0 ||
	    argument_number(arguments, OPTION_RESUME_AFTER) > 0)
		return "-duration or -resume-after";
	if (argument_number(arguments, OPTION_RING_BUFFER) > 0)
		return "-ring-buffer";
	return records_waits(arguments) || counts_calls(arguments) ? "waits or call counts" : NULL;
}

static bool wants_counters(const struct arguments *arguments)
{
	return argument_given(arguments, KNOB_SAMPLING_MODE)
		       ? argument_choice(arguments, KNOB_SAMPLING_MODE) == SAMPLING_MODE_HW
		       : arguments->type->wants_counters;
}

bool has_events(const struct arguments *arguments)
{
	return collect_type_base(arguments->type)->is_of_events || wants_counters(arguments) ||
	       argument_given(arguments, KNOB_EVENT_CONFIG);
}

static struct event_request event_request_of(const struct arguments *arguments)
{
	return (struct event_request){
		.config = argument_text(arguments, KNOB_EVENT_CONFIG),
		.is_of_events = collect_type_base(arguments->type)->is_of_events,
		.wants_counters = wants_counters(arguments),
		.may_run_again = argument_flag(arguments, OPTION_MULTIPLE_RUNS) &&
				 !obstacle_to_more_runs(arguments),
	};
}

struct session_plan session_plan_of(const struct arguments *arguments)
{
	int64_t resume_after_ns = argument_scaled(arguments, OPTION_RESUME_AFTER, NS_PER_SECOND);
	struct sampling_plan sampling = {
		.whole_system = argument_flag(arguments, OPTION_ANALYZE_SYSTEM),
		.follow_children = argument_flag(arguments, OPTION_FOLLOW_CHILD),
		.start_paused = argument_given(arguments, OPTION_RESUME_AFTER)
					? resume_after_ns > 0
					: argument_flag(arguments, OPTION_START_PAUSED),
		.keeps_switches = argument_flag(arguments, KNOB_RECORD_SWITCHES),
		.interval_ns =
			interval_drawn(asked_interval_ns(arguments), (uint64_t)monotonic_ns()),
		.asked_interval_ns = asked_interval_ns(arguments),
		.stack_bytes = (uint32_t)argument_integer(arguments, KNOB_STACK_SIZE),
		.listener = &messages_listener,
	};
	const struct collect_type *type = collect_type_base(arguments->type);
	struct session_plan plan = {
		.analysis = type->name,
		.analyses = {[COLLECTED_waits] = records_waits(arguments),
			     [COLLECTED_calls] = counts_calls(arguments)},
		.program = arguments->program,
		.working_dir = argument_text(arguments, OPTION_APP_WORKING_DIR),
		.sampling = sampling,
		.links = link_plan_of(arguments),
		.events = event_request_of(arguments),
		.sampler = (enum sampler_preference)argument_choice(arguments, KNOB_SAMPLER),
		.resume_after_ns = resume_after_ns,
		.duration_ns = argument_scaled(arguments, OPTION_DURATION, NS_PER_SECOND),
		.ring_buffer_ns = argument_scaled(arguments, OPTION_RING_BUFFER, NS_PER_SECOND),
		.data_limit_bytes =
			(uint64_t)argument_scaled(arguments, OPTION_DATA_LIMIT, 1 << 20),
		.slow_fps = argument_number(arguments, OPTION_SLOW_FRAMES),
		.fast_fps = argument_number(arguments, OPTION_FAST_FRAMES),
	};
	for_each_analysis(i)
		plan.analyses[i] |= type->analyses[i] || analysis_collections[i]->is_always_on;
	return plan;
}

int count_targets(const struct arguments *arguments)
{
	return argument_given(arguments, OPTION_TARGET_PID) +
	       argument_given(arguments, OPTION_TARGET_PROCESS) +
	       (arguments->program || argument_flag(arguments, OPTION_ANALYZE_SYSTEM));
}

struct error *find_targets(const struct arguments *arguments, struct pids *roots)
{
	if (argument_given(arguments, OPTION_TARGET_PID))
		return targets_by_pid(argument_integer(arguments, OPTION_TARGET_PID), roots);
	if (argument_given(arguments, OPTION_TARGET_PROCESS))
		return targets_by_name(argument_text(arguments, OPTION_TARGET_PROCESS), roots);
	return NULL;
}

bool finalizes_at_once(const struct arguments *arguments)
{
	int mode = argument_choice(arguments, OPTION_FINALIZATION_MODE);
	return argument_flag(arguments, OPTION_AUTO_FINALIZE) && mode != FINALIZATION_DEFERRED &&
	       mode != FINALIZATION_NONE;
}
