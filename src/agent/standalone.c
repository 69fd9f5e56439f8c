#include "agent/standalone.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "collect/os/targets.h"
#include "collect/session/session.h"
#include "store/result/rescue.h"

#include <getopt.h>

const char standalone_usage[] =
	"Usage: kelvin-agent collect [OPTION...] [--] [PROGRAM [ARGUMENT...]]\n"
	"Collects into a folder, which 'kelvin -report' reads on any machine.\n\n"
	"  -r DIR                 the result folder; r@@@{at} by default\n"
	"  -target-pid PID        attach to a process\n"
	"  -target-process NAME   attach to the processes of this name\n"
	"  -analyze-system        sample the whole machine\n"
	"  -duration SECONDS      stop after this time\n"
	"  -threading             record waits too\n"
	"  -uarch-exploration     sample the events of the CPU's metrics too\n"
	"  -event-config EVENTS   sample these events too\n"
	"  -allow-multiple-runs   run the program again where counters are too few\n"
	"  -sampling-interval MS  1 by default\n"
	"  -stack-size BYTES      how much of the stack a sample copies\n"
	"  -sampler NAME          use only perf, signal or ptrace\n";

// clang-format off
static const struct option options[] = {
	{"r", required_argument, NULL, 'r'},
	{"result-dir", required_argument, NULL, 'r'},
	{"target-pid", required_argument, NULL, 'p'},
	{"target-process", required_argument, NULL, 'n'},
	{"analyze-system", no_argument, NULL, 'a'},
	{"duration", required_argument, NULL, 'd'},
	{"threading", no_argument, NULL, 't'},
	{"uarch-exploration", no_argument, NULL, 'u'},
	{"event-config", required_argument, NULL, 'e'},
	{"allow-multiple-runs", no_argument, NULL, 'm'},
	{"sampling-interval", required_argument, NULL, 'i'},
	{"stack-size", required_argument, NULL, 'z'},
	{"sampler", required_argument, NULL, 's'},
	{0},
};
// clang-format on

static struct error *read_number(double least, double most, double scale, int64_t *value)
{
	double number;
	if (!parse_number(optarg, &number) || number < least || number > most)
		return error_usage("'%s' is not a number from %g to %g", optarg, least, most);
	*value = (int64_t)(number * scale);
	return NULL;
}

static struct error *read_sampler(enum sampler_preference *sampler)
{
	for (*sampler = PREFER_PERF; *sampler <= PREFER_PTRACE; ++*sampler) {
		if (names_equal(optarg, sampler_names[*sampler]))
			return NULL;
	}
	return error_usage("the sampler is perf, signal or ptrace, not '%s'", optarg);
}

static struct error *take_option(int option, struct session_plan *plan, const char **folder)
{
	struct sampling_plan *sampling = &plan->sampling;
	int64_t number = 0;
	switch (option) {
	case 'r':
		*folder = optarg;
		return NULL;
	case 'p':
		TRY(read_number(1, INT32_MAX, 1, &number));
		return targets_by_pid((pid_t)number, &sampling->roots);
	case 'n':
		return targets_by_name(optarg, &sampling->roots);
	case 'a':
		sampling->whole_system = true;
		return NULL;
	case 'd':
		return read_number(0, 1e9, NS_PER_SECOND, &plan->duration_ns);
	case 't':
		plan->analyses[COLLECTED_waits] = true;
		return NULL;
	case 'u':
		plan->analysis = "uarch-exploration";
		return NULL;
	case 'e':
		plan->events.config = optarg;
		return NULL;
	case 'm':
		plan->events.may_run_again = true;
		return NULL;
	case 'i':
		return read_number(0.01, 1000, INTERVAL_SKEW * NS_PER_MS, &sampling->interval_ns);
	case 'z':
		TRY(read_number(0, UINT16_MAX, 1, &number));
		sampling->stack_bytes = (uint32_t)number;
		return NULL;
	case 's':
		return read_sampler(&plan->sampler);
	default:
		return error_usage("an option is unknown, or lacks its value");
	}
}

static void warn_of_overruled_options(struct session_plan *plan)
{
	const struct sampling_plan *sampling = &plan->sampling;
	bool has_events = plan->events.config || strcmp(plan->analysis, "uarch-exploration") == 0;
	if (plan->events.may_run_again &&
	    (!has_events || !plan->program || plan->duration_ns || sampling->whole_system ||
	     plan->analyses[COLLECTED_waits])) {
		plan->events.may_run_again = false;
		tell(sampling->listener, MESSAGE_WARNING,
		     "-allow-multiple-runs has no effect: it needs events and a program, and none "
		     "of "
		     "-duration, -threading and -analyze-system");
	}
	if (sampling->stack_bytes && plan->sampler == PREFER_PTRACE)
		tell(sampling->listener, MESSAGE_WARNING,
		     "-stack-size has no effect: the ptrace sampler reads whole stacks");
}

static struct error *read_options(int argc, char **argv, struct session_plan *plan,
				  const char **folder)
{
	for (int option; (option = getopt_long_only(argc, argv, "+", options, NULL)) != -1;)
		TRY(take_option(option, plan, folder));
	plan->program = argv[optind] ? argv + optind : NULL;
	if ((plan->program || plan->sampling.whole_system) == (plan->sampling.roots.count > 0))
		return error_usage("name one target: a program or -analyze-system, or processes");
	if (!plan->analysis)
		plan->analysis = plan->analyses[COLLECTED_waits] ? "threading"
				 : plan->events.config		 ? "runsa"
								 : "hotspots";
	warn_of_overruled_options(plan);
	return NULL;
}

struct error *standalone_collect(int argc, char **argv, const struct listener *listener)
{
	struct session_plan plan = {
		.sampling = {.follow_children = true,
			     .interval_ns = (int64_t)(INTERVAL_SKEW * NS_PER_MS),
			     .listener = listener},
		.analyses = {[COLLECTED_cpu] = true,
			     [COLLECTED_annotations] = true,
			     [COLLECTED_events] = true},
		.links.records_tasks = true,
	};
	const char *name = "r@@@{at}";
	scoped(result_folder) struct result_folder folder = RESULT_FOLDER_INIT;
	int trace_fd = -1;
	struct error *err = read_options(argc, argv, &plan, &name);
	if (!err)
		err = result_folder_create(name, plan.analyses[COLLECTED_waits] ? "tr" : "hs",
					   &folder, &trace_fd);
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
	tell(listener, MESSAGE_INFO, "Collection started. To stop it: Ctrl-C, or kill %d",
	     getpid());
	session_run(&session);
	if (session.ending != SESSION_CANCELLED && rescue_is_needed(&rescue, &folder))
		TRY(rescue_result(&rescue, &folder));
	tell(listener, MESSAGE_INFO, "%s", session_ending_text(session.ending));
	scoped_free char *quoted = shell_quote(folder.path);
	if (session.ending == SESSION_CANCELLED)
		err = result_folder_remove(&folder);
	else
		tell(listener, MESSAGE_INFO,
		     "Copy it to a machine with Kelvin, and run: kelvin -finalize -r %s "
		     "-search-dir "
		     "FOLDER-OF-BINARIES",
		     quoted);
	session_conclude(&session, err);
	return err;
}
