// The one table of actions, options and knobs. It drives parsing, help, the manual page and
// completion.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum option_id {
	ACTION_COLLECT,
	ACTION_COLLECT_WITH, // read as the above
	ACTION_COMMAND,
	ACTION_REPORT,
	ACTION_EXPORT,
	ACTION_FINALIZE,
	ACTION_IMPORT,
	ACTION_GUI,
	ACTION_SELF_CHECK,
	ACTION_EVENT_LIST,
	ACTION_HELP,
	ACTION_VERSION,

	OPTION_RESULT_DIR,
	OPTION_USER_DATA_DIR,
	OPTION_SEARCH_DIR,
	OPTION_SOURCE_SEARCH_DIR,
	OPTION_FINALIZATION_MODE,
	OPTION_QUIET,
	OPTION_VERBOSE,

	OPTION_TARGET_PID,
	OPTION_TARGET_PROCESS,
	OPTION_TARGET_SYSTEM,
	OPTION_TARGET_TMP_DIR,
	OPTION_ANALYZE_SYSTEM,
	OPTION_FOLLOW_CHILD,
	OPTION_APP_WORKING_DIR,
	OPTION_DURATION,
	OPTION_START_PAUSED,
	OPTION_RESUME_AFTER,
	OPTION_RING_BUFFER,
	OPTION_DATA_LIMIT,
	OPTION_TARGET_DURATION_TYPE,
	OPTION_MULTIPLE_RUNS,
	OPTION_KNOB,
	OPTION_AUTO_FINALIZE,
	OPTION_SUMMARY,
	OPTION_RETURN_APP_EXITCODE,

	OPTION_LABEL,
	OPTION_SNAPSHOT_DIR,

	OPTION_BROWSER,
	OPTION_WEB_PORT,

	OPTION_FORMAT,
	OPTION_CSV_DELIMITER,
	OPTION_REPORT_OUTPUT,
	OPTION_REPORT_WIDTH,
	OPTION_GROUP_BY,
	OPTION_FILTER,
	OPTION_TIME_FILTER,
	OPTION_COLUMN,
	OPTION_SORT_ASC,
	OPTION_SORT_DESC,
	OPTION_LIMIT,
	OPTION_SHOW_AS,
	OPTION_EVENT,
	OPTION_CALL_STACK_MODE,
	OPTION_INLINE_MODE,
	OPTION_LOOP_MODE,
	OPTION_SOURCE_OBJECT,
	OPTION_SLOW_FRAMES,
	OPTION_FAST_FRAMES,
	OPTION_REPORT_KNOB,

	KNOB_SAMPLING_INTERVAL,
	KNOB_STACK_SIZE,
	KNOB_RECORD_SWITCHES,
	KNOB_SAMPLER,
	KNOB_SAMPLING_MODE,
	KNOB_EVENT_CONFIG,
	KNOB_USER_TASKS,
	KNOB_CALL_COUNTS,
	KNOB_CALL_COUNT_MODULES,
	KNOB_COLLECTION_DETAIL,
	KNOB_ANALYZE_OPENMP,
	REPORT_KNOB_SHOW_ISSUES,

	// Help and completion end here.
	OPTIONS_WITH_EFFECT,
	// kelvin-agent has these in place of -collect.
	AGENT_THREADING = OPTIONS_WITH_EFFECT,
	AGENT_EXPLORATION,
	// The rows from here on are accepted without effect, or refused.
	OPTIONS_WITHOUT_EFFECT,
	KNOB_INSIGHTS = OPTIONS_WITHOUT_EFFECT,
	KNOB_STACK_COLLECTION,
};

// What argument_choice() gives for an option of choices; the first is the default. Those of
// -command, of the sampler and of the modes of a query are in the order of their stages' own enums.
enum finalization_choice {
	FINALIZATION_FULL,
	FINALIZATION_FAST,
	FINALIZATION_DEFERRED,
	FINALIZATION_NONE,
	FINALIZATION_ARCHIVE,
};
enum duration_choice { DURATION_SHORT, DURATION_VERYSHORT, DURATION_MEDIUM, DURATION_LONG };
enum sampling_mode { SAMPLING_MODE_SW, SAMPLING_MODE_HW };
enum format_choice {
	FORMAT_CHOICE_TEXT,
	FORMAT_CHOICE_CSV,
	FORMAT_CHOICE_JSON,
	FORMAT_CHOICE_HTML
};
enum show_choice {
	SHOW_CHOICE_VALUES,
	SHOW_CHOICE_PERCENT,
	SHOW_CHOICE_SAMPLES,
	SHOW_CHOICE_EVENTS
};
enum detail_choice { DETAIL_HOTSPOTS, DETAIL_STACKS, DETAIL_CALL_COUNTS };

enum option_role { ROLE_OPTION, ROLE_ACTION, ROLE_KNOB, ROLE_REPORT_KNOB, ROLE_AGENT_TYPE };

enum value_kind {
	VALUE_NONE,    // -x, -no-x or -x=false
	VALUE_SWITCH,  // on or off, true or false
	VALUE_TEXT,    // the last one given counts
	VALUE_TEXTS,   // each one given counts
	VALUE_LIST,    // the same, and commas separate items
	VALUE_NUMBER,  // from `least` to `most`
	VALUE_INTEGER, // the same, without a fraction
	VALUE_CHOICE,
};

#define ACTION_BIT(action) (1U << (action))

struct option_spec {
	const char *name;
	char letter;
	enum option_role role;
	enum value_kind kind;
	const char *value_name;
	const char *help;

	unsigned actions;   // those that it applies to, as ACTION_BITs; 0 for all
	unsigned tolerated; // those that go on without it after a warning, rather than fail
	bool in_agent;	    // 'kelvin-agent collect' takes it too

	bool on_by_default;
	double least, most;
	const char *zero_word;		// another way to write 0
	const char *const *choices;	// up to a NULL
	const char *const *choice_help; // a sentence for each, or NULL

	// Kelvin has no such thing, and refuses the option unless it is switched off or names one
	// of its first `supported_choices` choices.
	const char *lacks;
	size_t supported_choices;
	// The nearest thing that Kelvin has. An option without effect warns if it has one.
	const char *instead;
};

extern const struct option_spec option_table[];
extern const size_t option_count;

static inline size_t option_index(const struct option_spec *option)
{
	return (size_t)(option - option_table);
}

static inline bool option_applies(const struct option_spec *option, enum option_id action)
{
	return !option->actions || option->actions & ACTION_BIT(action);
}

static inline bool option_is_knob(const struct option_spec *option)
{
	return option->role == ROLE_KNOB || option->role == ROLE_REPORT_KNOB;
}

// From now on, this process knows only the rows of kelvin-agent, where knobs are options too.
void options_serve_agent(void);
// Whether its name follows a dash on this program's command line.
bool option_has_dash(const struct option_spec *option);
// What stands before the option's name on a command line: "-" or "-knob ".
const char *option_prefix(const struct option_spec *option);
