// The -collect action: from the command line to a session, and from its end to a summary.
#include "base/cleanup.h"
#include "base/text.h"
#include "binary/symbols/debug_rules.h"
#include "cli/actions.h"
#include "cli/common/collect_plan.h"
#include "cli/common/messages.h"
#include "cli/report.h"
#include "cli/results.h"
#include "collect/job/launcher.h"
#include "collect/job/liveness.h"
#include "collect/remote/remote.h"
#include "collect/remote/ssh_hint.h"
#include "collect/session/session.h"
#include "finalize/finalize.h"

#include <stdio.h>
#include <sys/wait.h>

enum { EXIT_SIGNAL_BASE = 128 };

// One -collect, and the result that it makes.
struct collect_run {
	const struct arguments *arguments;
	bool is_rank; // of a job: the folder is then its part of the job's
	struct launched_rank launched;
	struct result_folder job, folder;
	int trace_fd; // which the session takes
	struct rescue rescue;
	struct warm_up *warm_up; // or NULL
};

static void collect_run_deinit(struct collect_run *run)
{
	rescue_deinit(&run->rescue);
	result_folder_deinit(&run->job);
	result_folder_deinit(&run->folder);
}

static struct error *check_options(const struct arguments *arguments)
{
	int targets = count_targets(arguments);
	if (!targets)
		return error_with_hint(
			error_usage("there is nothing to profile"),
			"name a program, as in 'kelvin -- ./app', or use -target-pid, "
			"-target-process or -analyze-system");
	if (targets > 1)
		return error_with_hint(error_usage("more than one target is given"),
				       "keep one of: a program or -analyze-system, -target-pid, "
				       "-target-process");
	return NULL;
}

static struct error *create_result(struct collect_run *run)
{
	scoped_free char *pattern = new_result_pattern(run->arguments);
	const char *suffix = run->arguments->type->suffix;
	TRY(run->is_rank ? result_join_job(pattern, suffix, run->launched.member, &run->job,
					   &run->folder, &run->trace_fd)
			 : result_folder_create(pattern, suffix, &run->folder, &run->trace_fd));
	log_into_result(&run->folder);
	rescue_init(&run->rescue, &run->folder, run->trace_fd);
	return NULL;
}

static struct error *remove_result(const struct collect_run *run)
{
	return run->is_rank ? result_leave_job(&run->job, &run->folder)
			    : result_folder_remove(&run->folder);
}

// A program's standard output is its own, unless a person or a script for VTune reads the summary
// there. Open MPI gives each rank a terminal, though the job's output may be going to a file.
static struct session_plan plan_of(const struct collect_run *run)
{
	const struct arguments *arguments = run->arguments;
	bool summarizes = argument_flag(arguments, OPTION_SUMMARY) && finalizes_at_once(arguments);
	bool is_watched = (isatty(STDOUT_FILENO) && !run->is_rank) || messages_called_as_vtune();
	struct session_plan plan = session_plan_of(arguments);
	plan.keeps_stdout = !arguments->program || (summarizes && is_watched);
	plan.sampling.local_ranks = run->launched.local_count;
	return plan;
}

static void announce_start(const struct collect_run *run, const struct session *session)
{
	bool is_paused = session->plan.sampling.start_paused;
	const char *command = is_paused ? "resume" : "stop";
	scoped_free char *quoted = shell_quote(run->is_rank ? run->job.path : run->folder.path);
	say(MESSAGE_INFO, "Collection started%s. To %s it: kelvin -command %s -r %s",
	    is_paused ? ", paused" : "", command, command, quoted);
}

// Of a job, the last rank to end finalizes the whole and prints its summary.
static struct error *complete_result(const struct collect_run *run, struct session *session)
{
	const struct result_folder *whole = run->is_rank ? &run->job : &run->folder;
	enum job_standing standing =
		run->is_rank ? job_end_rank(&run->job, &run->folder, run->launched.member)
			     : JOB_IS_OVER;
	bool finalizes = finalizes_at_once(run->arguments) && standing == JOB_IS_OVER;
	const struct modules *modules = &session->collection.recorder.modules;
	struct finalize_options options = finalizing_of(run->arguments);
	options.module_fds = modules->fds.items;
	options.module_fd_count = modules->fds.count;
	options.roots = modules->roots;
	options.warm_up = run->warm_up;

	scoped(profile) struct profile profile = {0};
	struct error *err = finalizes ? finalize_result(whole, &options, &profile) : NULL;
	session_conclude(session, err);
	if (err || standing == JOB_GOES_ON)
		return err;
	if (run->is_rank) // its terminal is the launcher's
		setenv("NO_COLOR", "1", true);
	if (finalizes)
		return report_after_collection(run->arguments, whole, &profile);
	say_how_to_finalize(whole, run->is_rank ? "merge the ranks" : "resolve its symbols");
	return NULL;
}

// The launcher takes Kelvin's exit for that of the rank, and would end the job.
static void outlast_program(struct launch *launch)
{
	siginfo_t ended;
	fflush(stdout);
	while (!launch->has_exited && waitid(P_ALL, 0, &ended, WEXITED | WNOWAIT) == 0)
		launch_reap(launch);
}

// A launcher judges a rank by Kelvin's status. A program that was ended as planned has not failed.
static bool returns_status(const struct collect_run *run, const struct session *session)
{
	if (argument_given(run->arguments, OPTION_RETURN_APP_EXITCODE))
		return argument_flag(run->arguments, OPTION_RETURN_APP_EXITCODE);
	return run->is_rank && (!session->target_was_ended || session->was_signalled);
}

static struct error *finish(struct collect_run *run, struct session *session, int *exit_code)
{
	bool is_cancelled = session->ending == SESSION_CANCELLED;
	struct result_folder *job = run->is_rank ? &run->job : NULL;
	scoped_error struct error *err = NULL;
	if (!is_cancelled &&
	    (err = rescue_if_removed(&run->rescue, &run->folder, job, run->launched.member))) {
		session_conclude(session, err);
		return take_pointer(&err);
	}
	say(MESSAGE_INFO, "%s", session_ending_text(session->ending));
	err = is_cancelled ? remove_result(run) : complete_result(run, session);
	if (is_cancelled)
		session_conclude(session, err);
	if (run->is_rank && session->ending == SESSION_DETACHED && session->plan.program)
		outlast_program(&session->launch);

	int status = session->launch.status;
	if (returns_status(run, session))
		*exit_code = WIFEXITED(status) ? WEXITSTATUS(status)
					       : EXIT_SIGNAL_BASE + WTERMSIG(status);
	if (session->plan.keeps_stdout || !ferror(stdout))
		return take_pointer(&err);
	// On standard error the summary is as a message, whose loss is no failure.
	clearerr(stdout);
	return NULL;
}

static struct error *collect_remotely(struct collect_run *run, int *exit_code)
{
	const struct arguments *arguments = run->arguments;
	scoped(remote_address) struct remote_address address = {0};
	TRY(remote_address_parse(argument_text(arguments, OPTION_TARGET_SYSTEM), &address));
	if (counts_calls(arguments))
		return error_with_hint(
			error_usage("calls cannot be counted with -target-system"),
			"leave out the knobs that ask for call counts, or install Kelvin on %s and "
			"collect there",
			address.destination);
	TRY(create_result(run));

	struct remote_plan plan = {
		.address = &address,
		.tmp_dir = argument_text(arguments, OPTION_TARGET_TMP_DIR),
		.program = arguments->program,
		.target = {argument_integer(arguments, OPTION_TARGET_PID),
			   argument_text(arguments, OPTION_TARGET_PROCESS)},
		.search_dirs = argument_list(arguments, OPTION_SEARCH_DIR),
		.listener = &messages_listener,
	};
	scoped(remote) struct remote remote;
	struct error *err = remote_connect(&remote, plan, run->folder.fd, run->trace_fd);
	if (!err)
		err = remote_start(&remote, plan_of(run));
	if (err) {
		error_free(remove_result(run));
		return err;
	}
	announce_start(run, &remote.session);
	remote_run(&remote);
	return finish(run, &remote.session, exit_code);
}

static void warn_if_meant_remotely(const struct arguments *arguments)
{
	scoped_free char *hint = ssh_hint_for(arguments->program);
	if (!hint)
		return;
	const char *name = arguments->type->name,
		   *events = argument_text(arguments, KNOB_EVENT_CONFIG);
	scoped_free char *quoted = events ? shell_quote(events) : NULL;
	say(MESSAGE_WARNING,
	    "this profiles ssh, and not the program on the other machine; for that, run: kelvin "
	    "-collect%s %s%s%s %s",
	    starts_with(name, "runs") ? "-with" : "", name, events ? " -knob event-config=" : "",
	    events ? quoted : "", hint);
}

struct error *action_collect(const struct arguments *arguments, int *exit_code)
{
	TRY(check_options(arguments));
	scoped(collect_run) struct collect_run run = {arguments, .job = RESULT_FOLDER_INIT,
						      .folder = RESULT_FOLDER_INIT,
						      .rescue.trace_fd = -1};
	if (argument_given(arguments, OPTION_TARGET_SYSTEM))
		return collect_remotely(&run, exit_code);
	warn_if_meant_remotely(arguments);
	scoped_vec struct pids roots = {0};
	TRY(find_targets(arguments, &roots));
	run.is_rank = launcher_find_rank(&run.launched);
	TRY(create_result(&run));

	struct session_plan plan = plan_of(&run);
	plan.sampling.roots = roots;
	roots = (struct pids){0};
	// Listed now, since that would hold up the collector. Finalization warns of a bad folder.
	scoped(search_path) struct search_path search = {0};
	struct words search_dirs = argument_list(arguments, OPTION_SEARCH_DIR);
	vec_for_each(dir, &search_dirs)
		error_free(search_path_add(&search, *dir));
	plan.sampling.debug_frames = (struct debug_frame_source){find_debug_frame, &search};
	scoped(session) struct session session;
	struct error *err = session_start(&session, plan, run.folder.fd, run.trace_fd);
	if (err) {
		error_free(remove_result(&run));
		return err;
	}
	session_announce_attached(&session);
	announce_start(&run, &session);
	session_run(&session);
	// Any earlier, it would double the collector's memory and take CPU time from the target.
	scoped(warm_up) struct warm_up warm_up = {0};
	run.warm_up = &warm_up;
	if (!run.is_rank && argument_flag(arguments, OPTION_AUTO_FINALIZE) &&
	    argument_choice(arguments, OPTION_FINALIZATION_MODE) == FINALIZATION_FULL)
		warm_up_start(&warm_up);
	return finish(&run, &session, exit_code);
}
