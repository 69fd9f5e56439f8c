#include "agent/standalone.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/common/collect_plan.h"
#include "cli/common/messages.h"
#include "cli/common/values.h"
#include "store/result/rescue.h"

const char standalone_usage[] =
	"Usage: kelvin-agent collect [OPTION...] [--] [PROGRAM [ARGUMENT...]]\n"
	"Collects into a folder, which 'kelvin -report' reads on any machine.\n\n"
	"  -r DIR                 the result folder; r@@@{at} by default\n"
	"  -target-pid PID        attach to a process\n"
	"  -target-process NAME   attach to the processes of this name\n"
	"  -analyze-system        sample the whole machine\n"
	"  -duration SECONDS      stop after this time\n"
	"  -ring-buffer SECONDS   keep only the last so many\n"
	"  -threading             record waits too\n"
	"  -uarch-exploration     sample the events of the CPU's metrics too\n"
	"  -event-config EVENTS   sample these events too\n"
	"  -allow-multiple-runs   run the program again where counters are too few\n"
	"  -sampling-interval MS  1 by default\n"
	"  -stack-size BYTES      how much of the stack a sample copies\n"
	"  -sampler NAME          use only perf, signal or ptrace\n";

// -threading adds waits to any type, as this knob does.
static struct error *choose_type(struct arguments *arguments)
{
	bool has_waits = argument_flag(arguments, AGENT_THREADING);
	if (has_waits)
		TRY(arguments_store(arguments, &option_table[KNOB_ANALYZE_OPENMP], "true", 0));
	const char *name = argument_flag(arguments, AGENT_EXPLORATION)	  ? "uarch-exploration"
			   : has_waits					  ? "threading"
			   : argument_given(arguments, KNOB_EVENT_CONFIG) ? "runsa"
									  : "hotspots";
	return collect_type_find(name, &arguments->type);
}

// Kelvin's own warnings would name options that the agent lacks.
static void warn_of_overruled_options(const struct arguments *arguments)
{
	if (argument_flag(arguments, OPTION_MULTIPLE_RUNS) &&
	    (!has_events(arguments) || obstacle_to_more_runs(arguments)))
		say(MESSAGE_WARNING,
		    "-allow-multiple-runs has no effect: it needs events and a program, and none "
		    "of -duration, -ring-buffer, -threading and -analyze-system");
	if (argument_integer(arguments, KNOB_STACK_SIZE) &&
	    argument_choice(arguments, KNOB_SAMPLER) == PREFER_PTRACE)
		say(MESSAGE_WARNING,
		    "-stack-size has no effect: the ptrace sampler reads whole stacks");
}

struct error *standalone_collect(char *const *words)
{
	scoped(arguments) struct arguments arguments = {0};
	TRY(arguments_parse_for_agent(words, &arguments));
	if (count_targets(&arguments) != 1)
		return error_with_hint(
			error_usage("name one target: a program or -analyze-system, or processes"),
			AGENT_HELP_HINT);
	TRY(choose_type(&arguments));
	warn_of_overruled_options(&arguments);

	// As for one CPU, so that the default interval is the same on every machine.
	struct session_plan plan = session_plan_of(&arguments);
	scoped(result_folder) struct result_folder folder = RESULT_FOLDER_INIT;
	int trace_fd = -1;
	const char *name = argument_text(&arguments, OPTION_RESULT_DIR) ?: "r@@@{at}";
	const char *suffix = argument_flag(&arguments, AGENT_THREADING) ? "tr" : "hs";
	struct error *err = find_targets(&arguments, &plan.sampling.roots)
				    ?: result_folder_create(name, suffix, &folder, &trace_fd);
	if (err) {
		vec_deinit(&plan.sampling.roots);
		return err;
	}
	scoped(rescue) struct rescue rescue;
	rescue_init(&rescue, &folder, trace_fd);
	scoped(session) struct session session;
	err = session_start(&session, plan, folder.fd, trace_fd);
	if (err) {
		error_free(result_folder_remove(&folder));
		return err;
	}
	say(MESSAGE_INFO, "Collection started. To stop it: Ctrl-C, or kill %d", getpid());
	session_run(&session);
	if (session.ending != SESSION_CANCELLED && rescue_is_needed(&rescue, &folder))
		TRY(rescue_result(&rescue, &folder));
	say(MESSAGE_INFO, "%s", session_ending_text(session.ending));
	scoped_free char *quoted = shell_quote(folder.path);
	if (session.ending == SESSION_CANCELLED)
		err = result_folder_remove(&folder);
	else
		say(MESSAGE_INFO,
		    "Copy it to a machine with Kelvin, and run: kelvin -finalize -r %s "
		    "-search-dir FOLDER-OF-BINARIES",
		    quoted);
	session_conclude(&session, err);
	return err;
}
