#include "cli/overruled.h"

#include "cli/common/collect_plan.h"
#include "cli/common/messages.h"

// What perf_event can copy for a sample, to the nearest size that people write.
enum { MOST_STACK_BYTES = 64 << 10 };

bool knob_tunes_analysis(enum option_id knob, const struct collect_type *analysis)
{
	if (knob == KNOB_ANALYZE_OPENMP)
		return !collect_type_base(analysis)->analyses[COLLECTED_waits];
	return knob != KNOB_SAMPLING_MODE || !collect_type_base(analysis)->is_of_events;
}

bool option_tunes_report(enum option_id option, const struct report_type *report)
{
	switch (option) {
	case OPTION_COLUMN:
	case OPTION_SORT_ASC:
	case OPTION_SORT_DESC:
		return !report->has_fixed_columns;
	case OPTION_SHOW_AS:
		return !report->has_fixed_columns && !report->has_fixed_layout;
	case OPTION_EVENT:
		return !report->has_every_event;
	case OPTION_SOURCE_OBJECT:
	case OPTION_SOURCE_SEARCH_DIR:
		return report->source_variant;
	case OPTION_SLOW_FRAMES:
	case OPTION_FAST_FRAMES:
		return report->judges_frames;
	case OPTION_REPORT_WIDTH:
		return !report->has_fixed_layout;
	default:
		return true;
	}
}

// Says nothing of an option that was not given.
static void overrule(const struct arguments *arguments, enum option_id id, const char *why)
{
	const struct option_spec *option = &option_table[id];
	if (!argument_given(arguments, id))
		return;
	bool is_negated = option->kind == VALUE_NONE && !argument_flag(arguments, id);
	bool shows_value = option->kind == VALUE_SWITCH || option->kind == VALUE_CHOICE;
	say(MESSAGE_WARNING, "%s%s%s%s%s has no effect%s", option_prefix(option),
	    is_negated ? "no-" : "", option->name, shows_value ? "=" : "",
	    shows_value ? argument_text(arguments, id) : "", why);
}

static void overrule_on(const struct arguments *arguments, enum option_id id, const char *why)
{
	if (argument_flag(arguments, id))
		overrule(arguments, id, why);
}

static void overrule_off(const struct arguments *arguments, enum option_id id, const char *why)
{
	if (!argument_flag(arguments, id))
		overrule(arguments, id, why);
}

static void overrule_choice(const struct arguments *arguments, enum option_id id, int choice,
			    const char *why)
{
	if (argument_choice(arguments, id) == choice)
		overrule(arguments, id, why);
}

static bool is_turned_off(const struct arguments *arguments, enum option_id id)
{
	return argument_given(arguments, id) && !argument_flag(arguments, id);
}

static void check_target(const struct arguments *arguments)
{
	if (!arguments->program) {
		overrule(arguments, OPTION_APP_WORKING_DIR, " without a program to start");
		overrule_on(arguments, OPTION_RETURN_APP_EXITCODE, " without a program to start");
	}
	if (!argument_given(arguments, OPTION_TARGET_SYSTEM))
		overrule(arguments, OPTION_TARGET_TMP_DIR, " without -target-system");
	if (argument_flag(arguments, OPTION_ANALYZE_SYSTEM))
		overrule_off(arguments, OPTION_FOLLOW_CHILD,
			     ": -analyze-system profiles every process");
}

static void check_timing(const struct arguments *arguments)
{
	double duration = argument_number(arguments, OPTION_DURATION);
	double resume_after = argument_number(arguments, OPTION_RESUME_AFTER);
	if (duration > 0 && resume_after >= duration)
		say(MESSAGE_WARNING, "-duration ends the collection before -resume-after resumes "
				     "it; both count seconds from the start");
	if (resume_after > 0)
		overrule_off(arguments, OPTION_START_PAUSED, ": -resume-after starts paused");
	else if (argument_given(arguments, OPTION_RESUME_AFTER))
		overrule_on(arguments, OPTION_START_PAUSED, ": -resume-after 0 resumes at once");
	if (argument_given(arguments, KNOB_SAMPLING_INTERVAL))
		overrule(arguments, OPTION_TARGET_DURATION_TYPE,
			 ": -knob sampling-interval sets the interval");
}

static void check_stacks(const struct arguments *arguments)
{
	static const char always[] = ": stacks are always collected";
	int bytes = argument_integer(arguments, KNOB_STACK_SIZE);
	if (bytes && argument_choice(arguments, KNOB_SAMPLER) == PREFER_PTRACE)
		overrule(arguments, KNOB_STACK_SIZE, ": the ptrace sampler reads whole stacks");
	else if (bytes > MOST_STACK_BYTES)
		overrule(arguments, KNOB_STACK_SIZE,
			 " beyond the 63 KB that the kernel copies; Kelvin reads the rest from the "
			 "running thread");
	overrule_off(arguments, KNOB_STACK_COLLECTION, always);
	overrule_choice(arguments, KNOB_COLLECTION_DETAIL, DETAIL_HOTSPOTS, always);
}

static void check_libraries(const struct arguments *arguments)
{
	if (is_turned_off(arguments, KNOB_CALL_COUNTS)) {
		static const char why[] = " with enable-call-counts=false";
		overrule(arguments, KNOB_CALL_COUNT_MODULES, why);
		overrule_choice(arguments, KNOB_COLLECTION_DETAIL, DETAIL_CALL_COUNTS, why);
	}
	if (!knob_tunes_analysis(KNOB_ANALYZE_OPENMP, arguments->type))
		overrule_off(arguments, KNOB_ANALYZE_OPENMP, ": threading always records regions");
	if (is_turned_off(arguments, KNOB_USER_TASKS)) {
		overrule(arguments, OPTION_SLOW_FRAMES, " with enable-user-tasks=false");
		overrule(arguments, OPTION_FAST_FRAMES, " with enable-user-tasks=false");
	}
}

static void check_events(const struct arguments *arguments)
{
	const char *obstacle = obstacle_to_more_runs(arguments);
	if (!has_events(arguments))
		overrule_on(arguments, OPTION_MULTIPLE_RUNS,
			    " without events; name them with -knob event-config");
	else if (obstacle && argument_flag(arguments, OPTION_MULTIPLE_RUNS))
		say(MESSAGE_WARNING,
		    "-allow-multiple-runs does not go with %s, so events take turns on the "
		    "counters",
		    obstacle);
	if (argument_given(arguments, KNOB_EVENT_CONFIG))
		overrule(arguments, KNOB_SAMPLING_MODE, ": -knob event-config names the events");
	else if (!knob_tunes_analysis(KNOB_SAMPLING_MODE, arguments->type))
		overrule_choice(
			arguments, KNOB_SAMPLING_MODE, SAMPLING_MODE_SW,
			": this analysis is of events; -collect hotspots has the timer alone");
	if (!collect_type_base(arguments->type)->is_of_events)
		overrule_on(arguments, KNOB_INSIGHTS,
			    ": -collect performance-snapshot gives those");
}

static void check_finalization(const struct arguments *arguments)
{
	if (finalizes_at_once(arguments))
		return;
	if (is_turned_off(arguments, OPTION_AUTO_FINALIZE)) {
		static const char why[] = " with -no-auto-finalize; give it to -finalize";
		overrule_choice(arguments, OPTION_FINALIZATION_MODE, FINALIZATION_FULL, why);
		overrule_choice(arguments, OPTION_FINALIZATION_MODE, FINALIZATION_FAST, why);
		overrule_choice(arguments, OPTION_FINALIZATION_MODE, FINALIZATION_ARCHIVE, why);
	}
	overrule_on(arguments, OPTION_AUTO_FINALIZE, " with this -finalization-mode");
	overrule_on(arguments, OPTION_SUMMARY, " without finalization; run -report summary");
	// Stacks are still unwound with those files, and a remote collection need not fetch them.
	overrule(arguments, OPTION_SEARCH_DIR,
		 " on symbols without finalization; give it to -finalize or the first report too");
}

static void check_format(const struct arguments *arguments, const struct report_type *report)
{
	bool is_text = argument_given(arguments, OPTION_FORMAT)
			       ? argument_choice(arguments, OPTION_FORMAT) == FORMAT_CHOICE_TEXT
			       : !argument_given(arguments, OPTION_CSV_DELIMITER);
	if (argument_given(arguments, OPTION_FORMAT) &&
	    argument_choice(arguments, OPTION_FORMAT) != FORMAT_CHOICE_CSV)
		overrule(arguments, OPTION_CSV_DELIMITER, " with this -format");
	if (!argument_integer(arguments, OPTION_REPORT_WIDTH))
		return;
	if (!is_text)
		overrule(arguments, OPTION_REPORT_WIDTH, " with this -format");
	else if (!option_tunes_report(OPTION_REPORT_WIDTH, report))
		overrule(arguments, OPTION_REPORT_WIDTH, ": this report has a fixed layout");
}

static void check_units(const struct arguments *arguments, const struct report_type *report)
{
	if (report->has_fixed_layout)
		overrule(arguments, OPTION_SHOW_AS, ": this report has a fixed layout");
	else if (!report->has_every_event)
		overrule_choice(arguments, OPTION_SHOW_AS, SHOW_CHOICE_SAMPLES,
				" on this report; use -report hw-events");
	if (report->has_fixed_columns)
		overrule_choice(arguments, OPTION_SHOW_AS, SHOW_CHOICE_PERCENT,
				" on this report; use -report hotspots");
}

// What a report cannot do at all, it refuses itself.
static void check_report(const struct arguments *arguments)
{
	const struct report_type *report;
	scoped_error struct error *unknown =
		report_type_find(argument_text(arguments, ACTION_REPORT), &report);
	if (unknown)
		return;
	check_format(arguments, report);
	check_units(arguments, report);
	if (!option_tunes_report(OPTION_SLOW_FRAMES, report)) {
		overrule(arguments, OPTION_SLOW_FRAMES, " on this report; use -report frames");
		overrule(arguments, OPTION_FAST_FRAMES, " on this report; use -report frames");
	}
	if (!argument_given(arguments, OPTION_SOURCE_OBJECT))
		overrule(arguments, OPTION_SOURCE_SEARCH_DIR, " without -source-object");
	else if (argument_choice(arguments, OPTION_LOOP_MODE) != LOOPS_HIDDEN)
		overrule(arguments, OPTION_LOOP_MODE, " on a listing of -source-object");
	if (report->spans && !argument_given(arguments, OPTION_FILTER)) {
		static const char why[] = " on this report, which shows no code";
		overrule(arguments, OPTION_CALL_STACK_MODE, why);
		overrule(arguments, OPTION_INLINE_MODE, why);
		overrule(arguments, OPTION_LOOP_MODE, why);
	}
}

static void check_results(const struct arguments *arguments)
{
	struct words paths = argument_list(arguments, OPTION_RESULT_DIR);
	size_t absolute = 0;
	for (size_t i = 0; i < paths.count; i++)
		absolute += *paths.items[i] == '/';
	if (absolute && absolute == paths.count)
		overrule(arguments, OPTION_USER_DATA_DIR, ": -r is an absolute path");
}

void warn_of_overruled_options(const struct arguments *arguments)
{
	check_results(arguments);
	if (arguments->action == ACTION_COLLECT) {
		check_target(arguments);
		check_timing(arguments);
		check_stacks(arguments);
		check_libraries(arguments);
		check_events(arguments);
	}
	if (arguments->action == ACTION_COLLECT || arguments->action == ACTION_IMPORT)
		check_finalization(arguments);
	if (arguments->action == ACTION_FINALIZE && !finalizes_at_once(arguments))
		overrule(arguments, OPTION_FINALIZATION_MODE, " on -finalize; choose full or fast");
	if (arguments->action == ACTION_REPORT)
		check_report(arguments);
}
