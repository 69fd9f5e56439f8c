#include "cli/common/options.h"

#include "base/macros.h"
#include "base/mode_names.h"

#include <limits.h>

#define COLLECT ACTION_BIT(ACTION_COLLECT)
#define COMMAND ACTION_BIT(ACTION_COMMAND)
#define REPORT ACTION_BIT(ACTION_REPORT)
#define EXPORT ACTION_BIT(ACTION_EXPORT)
#define FINALIZE ACTION_BIT(ACTION_FINALIZE)
#define IMPORT ACTION_BIT(ACTION_IMPORT)
#define GUI ACTION_BIT(ACTION_GUI)
#define RESOLVING (COLLECT | REPORT | EXPORT | FINALIZE | IMPORT | GUI)

#define ACTION(called) .name = (called), .role = ROLE_ACTION
#define OPTION(called, mask) .name = (called), .actions = (mask)
#define KNOB(called) .name = (called), .role = ROLE_KNOB, .actions = COLLECT
#define REPORT_KNOB(called) .name = (called), .role = ROLE_REPORT_KNOB, .actions = REPORT
#define IN_AGENT .in_agent = true

#define SWITCH .kind = VALUE_SWITCH, .value_name = "on|off"
#define TEXT(what) .kind = VALUE_TEXT, .value_name = (what)
#define TEXTS(what) .kind = VALUE_TEXTS, .value_name = (what)
#define LIST(what) .kind = VALUE_LIST, .value_name = (what)
#define NUMBER(what, from, to)                                                                     \
	.kind = VALUE_NUMBER, .value_name = (what), .least = (from), .most = (to)
#define INTEGER(what, from, to)                                                                    \
	.kind = VALUE_INTEGER, .value_name = (what), .least = (from), .most = (to)
#define CHOICE(...) .kind = VALUE_CHOICE, .choices = ((const char *const[]){__VA_ARGS__, NULL})

#define MOST_SECONDS 1e9
#define NO_QUERIES                                                                                 \
	.lacks = "exec-query report", .instead = "use -report hotspots with -group-by and -column"

// clang-format off
const struct option_spec option_table[] = {
	[ACTION_COLLECT] = {ACTION("collect"), .letter = 'c', TEXT("TYPE"),
		.help = "Profile a program that Kelvin starts, a running process or the whole machine."},
	[ACTION_COLLECT_WITH] = {ACTION("collect-with"), .value_name = "COLLECTOR",
		CHOICE("runsa", "runss"),
		.help = "The same as -collect: runsa samples the events of -knob event-config, and "
			"runss CPU time alone."},
	[ACTION_COMMAND] = {ACTION("command"), .letter = 'C', .value_name = "COMMAND",
		CHOICE("pause", "resume", "mark", "status", "stop", "detach", "cancel", "snapshot"),
		.choice_help = (const char *const[]){
			"Take no samples until resumed.",
			"Take samples again.",
			"Start an interval named by -label, which lasts to the next mark or pause.",
			"Say whether the collection is running or paused.",
			"End the collection, and the program if Kelvin started it.",
			"End the collection, and leave the program running.",
			"Stop, and remove what was collected.",
			"Write what the collection holds as a finished result, and go on."},
		.help = "Control a running collection. Returns once the command has taken effect."},
	[ACTION_REPORT] = {ACTION("report"), .letter = 'R', TEXT("TYPE"),
		.help = "Print a report of a result, or compare two results."},
	[ACTION_EXPORT] = {ACTION("export"), TEXT("FORMAT"),
		.help = "Write a result in the format of another tool."},
	[ACTION_FINALIZE] = {ACTION("finalize"),
		.help = "Resolve the symbols, lines and loops of a result again."},
	[ACTION_IMPORT] = {ACTION("import"), TEXT("FILE"),
		.help = "Make a result of a perf.data file from any machine, or with - of standard "
			"input, and print its summary."},
	[ACTION_GUI] = {ACTION("gui"),
		.help = "Show a result in the browser, or compare two. Prints the address first."},
	[ACTION_SELF_CHECK] = {ACTION("self-check"),
		.help = "Try what Kelvin needs on this machine, and say how to cure what fails."},
	[ACTION_EVENT_LIST] = {ACTION("event-list"), TEXT("[PATTERN]"),
		.help = "List the events of this machine, or those whose name contains the pattern."},
	[ACTION_HELP] = {ACTION("help"), .letter = 'h', .value_name = "[ACTION [TYPE]]",
		.help = "Describe an action and its options."},
	[ACTION_VERSION] = {ACTION("version"), .letter = 'V',
		.help = "Print the version."},

	[OPTION_RESULT_DIR] = {OPTION("result-dir", RESOLVING | COMMAND), .letter = 'r', TEXTS("DIR"),
		IN_AGENT,
		.help = "The result. A collection or import makes r@@@{at} by default, where @@@ is the next "
			"free number and {at} the type's suffix; other actions take the newest "
			"result. Give it twice to compare two in a report."},
	[OPTION_USER_DATA_DIR] = {OPTION("user-data-dir", RESOLVING | COMMAND), TEXT("DIR"),
		.help = "Keep and look for results in DIR rather than the current folder."},
	[OPTION_SEARCH_DIR] = {OPTION("search-dir", RESOLVING), .tolerated = COMMAND, TEXTS("DIR"),
		.help = "Also look in DIR for binaries and debug files; all:r=DIR includes the "
			"folders below. May be repeated."},
	[OPTION_SOURCE_SEARCH_DIR] = {OPTION("source-search-dir", REPORT | GUI),
		.tolerated = RESOLVING, TEXTS("DIR"),
		.help = "Also look in DIR for source files. May be repeated."},
	[OPTION_FINALIZATION_MODE] = {OPTION("finalization-mode", COLLECT | FINALIZE | IMPORT),
		.tolerated = REPORT | EXPORT | COMMAND,
		CHOICE("full", "fast", "deferred", "none", "archive"),
		.help = "How much to resolve: everything (the default), only function names, or "
			"nothing until the first report. archive is full, and keeps the machine "
			"code of every sampled function."},
	[OPTION_QUIET] = {OPTION("quiet", 0), .letter = 'q',
		.help = "Print no messages but warnings and errors."},
	[OPTION_VERBOSE] = {OPTION("verbose", 0), .letter = 'v',
		.help = "Print the log as it is written."},

	[OPTION_TARGET_PID] = {OPTION("target-pid", COLLECT), INTEGER("PID", 1, INT_MAX), IN_AGENT,
		.help = "Attach to a running process and its descendants. It is left running."},
	[OPTION_TARGET_PROCESS] = {OPTION("target-process", COLLECT), TEXT("NAME"), IN_AGENT,
		.help = "Attach to every process of this name."},
	[OPTION_TARGET_SYSTEM] = {OPTION("target-system", COLLECT),
		.tolerated = RESOLVING | COMMAND, TEXT("SYSTEM"),
		.help = "Collect on another machine, through your own ssh: ssh:[USER@]HOST[:PORT], or "
			"mic-native:N for the host micN. The program, folder and process are that "
			"machine's, and nothing needs installing there."},
	[OPTION_TARGET_TMP_DIR] = {OPTION("target-tmp-dir", COLLECT),
		.tolerated = RESOLVING | COMMAND, TEXT("DIR"),
		.help = "Where on that machine Kelvin's agent stays during the collection; by default "
			"the first temporary folder that lets programs run."},
	[OPTION_ANALYZE_SYSTEM] = {OPTION("analyze-system", COLLECT), IN_AGENT,
		.help = "Profile the whole machine."},
	[OPTION_FOLLOW_CHILD] = {OPTION("follow-child", COLLECT), .on_by_default = true,
		.help = "Profile child processes too."},
	[OPTION_APP_WORKING_DIR] = {OPTION("app-working-dir", COLLECT), TEXT("DIR"),
		.help = "Start the program in DIR."},
	[OPTION_DURATION] = {OPTION("duration", COLLECT), .letter = 'd',
		NUMBER("SECONDS", 0.001, MOST_SECONDS), .zero_word = "unlimited", IN_AGENT,
		.help = "Stop after this time, and end the program if Kelvin started it."},
	[OPTION_START_PAUSED] = {OPTION("start-paused", COLLECT),
		.help = "Take no samples until -command resume, or -resume-after."},
	[OPTION_RESUME_AFTER] = {OPTION("resume-after", COLLECT), NUMBER("SECONDS", 0, MOST_SECONDS),
		.help = "Start paused, and resume after this time."},
	[OPTION_RING_BUFFER] = {OPTION("ring-buffer", COLLECT), NUMBER("SECONDS", 0, MOST_SECONDS),
		IN_AGENT,
		.help = "Keep only the last so many seconds, in bounded memory and disk. 0 keeps all."},
	[OPTION_DATA_LIMIT] = {OPTION("data-limit", COLLECT), NUMBER("MB", 0, 1e9),
		.help = "End the collection at this size; the program goes on. A ring buffer drops "
			"its oldest part instead. 0 is no limit."},
	[OPTION_TARGET_DURATION_TYPE] = {OPTION("target-duration-type", COLLECT),
		CHOICE("short", "veryshort", "medium", "long"),
		.help = "How long the program runs, which scales the default sampling interval."},
	[OPTION_MULTIPLE_RUNS] = {OPTION("allow-multiple-runs", COLLECT), IN_AGENT,
		.help = "With more events than counters, run the program again rather than have the "
			"events take turns."},
	[OPTION_KNOB] = {OPTION("knob", COLLECT), .letter = 'k', TEXTS("NAME=VALUE"),
		.help = "Tune the analysis. May be repeated."},
	[OPTION_AUTO_FINALIZE] = {OPTION("auto-finalize", COLLECT), .on_by_default = true,
		.help = "Resolve symbols when the collection ends."},
	[OPTION_SUMMARY] = {OPTION("summary", COLLECT | IMPORT), .tolerated = RESOLVING | COMMAND,
		.on_by_default = true,
		.help = "Print the summary when the collection ends."},
	[OPTION_RETURN_APP_EXITCODE] = {OPTION("return-app-exitcode", COLLECT),
		.help = "Exit with the program's status."},

	[OPTION_LABEL] = {OPTION("label", COMMAND), TEXT("TEXT"),
		.help = "The name of the interval that -command mark starts."},
	[OPTION_SNAPSHOT_DIR] = {OPTION("snapshot-dir", COMMAND), TEXT("DIR"),
		.help = "The result that -command snapshot makes. By default it has the name of the "
			"running one and -snapshot@@@, and is in the current folder."},

	[OPTION_BROWSER] = {OPTION("browser", GUI), .on_by_default = true,
		.help = "Open the address in the browser."},
	[OPTION_WEB_PORT] = {OPTION("web-port", GUI), INTEGER("PORT", 0, 65535),
		.help = "Listen on this port of the loopback interface rather than on a free one."},

	[OPTION_FORMAT] = {OPTION("format", REPORT), .tolerated = COLLECT,
		CHOICE("text", "csv", "json", "html"),
		.help = "Text (the default) is for people and may change; CSV and JSON are for scripts; "
			"HTML makes the summary a page of its own."},
	[OPTION_CSV_DELIMITER] = {OPTION("csv-delimiter", REPORT), .tolerated = COLLECT,
		TEXT("comma|tab|semicolon|colon|STRING"),
		.help = "What separates CSV fields. Implies -format csv."},
	[OPTION_REPORT_OUTPUT] = {OPTION("report-output", REPORT | EXPORT), TEXT("FILE"),
		.help = "Write to FILE rather than to standard output."},
	[OPTION_REPORT_WIDTH] = {OPTION("report-width", REPORT), INTEGER("COLUMNS", 0, 100000),
		.help = "Fit text to this width rather than the terminal's. 0 is no limit."},
	[OPTION_GROUP_BY] = {OPTION("group-by", REPORT | EXPORT), LIST("KEY,..."),
		.help = "Give a row to each function, module, source-line, thread, mark or other key."},
	[OPTION_FILTER] = {OPTION("filter", REPORT | EXPORT), TEXTS("KEY=VALUE"),
		.help = "Keep the samples that match, or with != those that do not. Filters on one "
			"key are alternatives; those on different keys must all hold."},
	[OPTION_TIME_FILTER] = {OPTION("time-filter", REPORT | EXPORT), TEXT("BEGIN:END"),
		.help = "Keep the samples between these seconds from the start. Either may be left out."},
	[OPTION_COLUMN] = {OPTION("column", REPORT), LIST("TEXT,..."),
		.help = "Keep the columns whose full name contains one of these."},
	[OPTION_SORT_ASC] = {OPTION("sort-asc", REPORT), .letter = 's', LIST("COLUMN,..."),
		.help = "Sort by these columns, smallest first."},
	[OPTION_SORT_DESC] = {OPTION("sort-desc", REPORT), .letter = 'S', LIST("COLUMN,..."),
		.help = "Sort by these columns, largest first."},
	[OPTION_LIMIT] = {OPTION("limit", REPORT), INTEGER("ROWS", 1, INT_MAX),
		.help = "Print only the first rows; in a tree, with the callers that lead to them."},
	[OPTION_SHOW_AS] = {OPTION("show-as", REPORT), .tolerated = RESOLVING,
		CHOICE("values", "percent", "samples", "events"),
		.help = "Give times and counts in their own units (values or events) or in per cent, "
			"or the events of hw-events as numbers of samples."},
	[OPTION_EVENT] = {OPTION("event", REPORT | EXPORT), TEXT("NAME"),
		.help = "Add up this event of the result in place of CPU time; or, with cpu-time, that."},
	[OPTION_CALL_STACK_MODE] = {OPTION("call-stack-mode", REPORT | EXPORT),
		.tolerated = RESOLVING, CHOICE(STACK_MODE_NAMES),
		.help = "Show system frames (the default), fold them into their callers, or keep "
			"only the first."},
	[OPTION_INLINE_MODE] = {OPTION("inline-mode", REPORT | EXPORT), .tolerated = RESOLVING,
		SWITCH, .on_by_default = true,
		.help = "Show inlined functions as frames of their own. On by default."},
	[OPTION_LOOP_MODE] = {OPTION("loop-mode", REPORT | EXPORT), .tolerated = RESOLVING,
		CHOICE(LOOP_MODE_NAMES),
		.help = "Show functions (the default), loops, or both."},
	[OPTION_SOURCE_OBJECT] = {OPTION("source-object", REPORT), TEXT("function=NAME"),
		.help = "Annotate the function's source, or with -group-by address its assembly."},
	[OPTION_SLOW_FRAMES] = {OPTION("slow-frames-threshold", COLLECT | REPORT | GUI),
		.tolerated = RESOLVING, NUMBER("FPS", 0.001, 1e9),
		.help = "A frame is slow below this many frames a second; 40 by default."},
	[OPTION_FAST_FRAMES] = {OPTION("fast-frames-threshold", COLLECT | REPORT | GUI),
		.tolerated = RESOLVING, NUMBER("FPS", 0.001, 1e9),
		.help = "A frame is fast above this many frames a second; 100 by default."},
	[OPTION_REPORT_KNOB] = {OPTION("report-knob", REPORT), TEXTS("NAME=VALUE"),
		.help = "Tune the report. May be repeated."},

	[KNOB_SAMPLING_INTERVAL] = {KNOB("sampling-interval"), NUMBER("MILLISECONDS", 0.01, 1000),
		IN_AGENT,
		.help = "The CPU time between samples; about 1 by default."},
	[KNOB_STACK_SIZE] = {KNOB("stack-size"), INTEGER("BYTES", 0, INT_MAX),
		.zero_word = "unlimited", IN_AGENT,
		.help = "How much of the stack each sample copies, up to 63 KB. With 0, the default, "
			"Kelvin chooses."},
	[KNOB_RECORD_SWITCHES] = {KNOB("record-switches"), SWITCH,
		.help = "Record every context switch, whatever it costs, so that utilization and the "
			"time of short processes are measured, not estimated."},
	[KNOB_SAMPLER] = {KNOB("sampler"), CHOICE("auto", "perf", "signal", "ptrace"), IN_AGENT,
		.help = "How to sample. The default is perf_event, or else a timer's signal; ptrace can cut system calls short."},
	[KNOB_SAMPLING_MODE] = {KNOB("sampling-mode"), CHOICE("sw", "hw"),
		.help = "With hw, sample cycles and instructions too, where the CPU can count them."},
	[KNOB_EVENT_CONFIG] = {KNOB("event-config"), TEXT("EVENT[:sa=N][:MODIFIERS],..."),
		IN_AGENT,
		.help = "The events to sample, each once in N; -event-list shows what there is."},
	[KNOB_USER_TASKS] = {KNOB("enable-user-tasks"), SWITCH, .on_by_default = true,
		.help = "Record the tasks, frames and counters that the program announces through "
			"ITT. On by default; pause and resume work either way."},
	[KNOB_CALL_COUNTS] = {KNOB("enable-call-counts"), SWITCH,
		.help = "Count the calls of each function of the program exactly, by patching its entry "
			"in memory. It needs no rebuild."},
	[KNOB_CALL_COUNT_MODULES] = {KNOB("call-count-modules"), LIST("NAME,..."),
		.help = "Count calls in these libraries as well as in the program: names such as libz, "
			"paths, or patterns such as '*'."},
	[KNOB_COLLECTION_DETAIL] = {KNOB("collection-detail"), .supported_choices = 3,
		CHOICE("hotspots-sampling", "stack-sampling", "stack-and-callcount",
		       "stack-call-and-tripcount"),
		.lacks = "trip counts", .instead = "use collection-detail=stack-and-callcount",
		.help = "Stacks are always collected; stack-and-callcount counts calls too."},
	[KNOB_ANALYZE_OPENMP] = {KNOB("analyze-openmp"), SWITCH,
		.help = "Record OpenMP regions and waits in any analysis, as threading always does."},
	[REPORT_KNOB_SHOW_ISSUES] = {REPORT_KNOB("show-issues"), SWITCH, .on_by_default = true,
		.help = "Give advice along with the figures. On by default."},

	[AGENT_THREADING] = {"threading", .role = ROLE_AGENT_TYPE, IN_AGENT},
	[AGENT_EXPLORATION] = {"uarch-exploration", .role = ROLE_AGENT_TYPE, IN_AGENT},

	// These tune what Kelvin does not need.
	[KNOB_INSIGHTS] = {KNOB("enable-characterization-insights"), SWITCH},
	[KNOB_STACK_COLLECTION] = {KNOB("enable-stack-collection"), SWITCH},
	{OPTION("target-install-dir", 0), TEXT("DIR")},
	{OPTION("mrte-mode", 0), CHOICE("auto", "native", "mixed", "managed")},
	{OPTION("run-pass-thru", 0), TEXTS("TEXT")},
	{OPTION("trace-mpi", 0)},
	{OPTION("strategy", 0), TEXTS("TEXT"),
		.instead = "every process is profiled; leave one out of a report with -filter process!=NAME"},
	{KNOB("accurate-cpu-time-detection"), SWITCH},
	{KNOB("sampling-and-waits"), CHOICE("sw", "hw")},
	{KNOB("stack-type"), CHOICE("software", "lbr", "software-lbr")},

	// These ask for what Kelvin lacks.
	{OPTION("cpu-mask", 0), TEXT("CPUS"), .lacks = "way to collect on some CPUs only",
		.instead = "collect on all, and report with -filter cpuid=N"},
	{OPTION("custom-collector", 0), TEXT("COMMAND"), .lacks = "custom collectors",
		.instead = "run the command beside Kelvin, and name intervals with -command mark"},
	{OPTION("discard-raw-data", 0), .lacks = "way to drop a result's trace",
		.instead = "leave it out: the trace is small, and holds no stack memory"},
	{OPTION("option-file", 0), TEXT("FILE"), .lacks = "files of options",
		.instead = "put them on the command line, as with $(cat FILE)"},
	{ACTION("archive"), .lacks = "archives",
		.instead = "copy the result's folder: it reports the same without the binaries"},
	{OPTION("ring-buffer", 0), TEXT("SECONDS"), .lacks = "ring-buffer mode",
		.instead = "collect it all, and report the end with -time-filter BEGIN:"},
	{OPTION("cumulative-threshold-percent", 0), TEXT("PERCENT"), .lacks = "cumulative threshold",
		.instead = "use -limit ROWS"},
	{KNOB("enable-trip-counts"), SWITCH, .lacks = "trip counts",
		.instead = "leave it out: -loop-mode loop-only gives the time of each loop"},
	{KNOB("event-mode"), CHOICE("all", "user", "os"), .supported_choices = 1,
		.lacks = "way to time only one of user and kernel code",
		.instead = "report with -filter module=vmlinux or -filter module!=vmlinux; in "
			   "event-config, put :u or :k after an event"},
	{REPORT_KNOB("column-by"), TEXT("QUERY"), NO_QUERIES},
	{REPORT_KNOB("row-by"), TEXT("QUERY"), NO_QUERIES},
};
// clang-format on

const size_t option_count = COUNT_OF(option_table);

static bool serves_agent;

void options_serve_agent(void)
{
	serves_agent = true;
}

bool option_has_dash(const struct option_spec *option)
{
	return serves_agent ? option->in_agent
			    : option->role == ROLE_OPTION || option->role == ROLE_ACTION;
}

const char *option_prefix(const struct option_spec *option)
{
	if (option_has_dash(option))
		return "-";
	return option->role == ROLE_KNOB ? "-knob " : "-report-knob ";
}
