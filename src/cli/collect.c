// The -collect action: from the command line to a session, and from its end to a summary.
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "cli/actions.h"
#include "cli/collect_rank.h"
#include "cli/collect_remote.h"
#include "cli/common/collect_plan.h"
#include "cli/common/messages.h"
#include "cli/report.h"
#include "cli/results.h"
#include "collect/session/session.h"
#include "finalize/finalize.h"

#include <stdio.h>
#include <sys/wait.h>

enum { EXIT_SIGNAL_BASE = 128 };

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

static struct error *create_result(const struct arguments *arguments, struct rank_place *place,
				   struct result_folder *folder, int *trace_fd)
{
	scoped_free char *pattern = new_result_pattern(arguments);
	const char *suffix = arguments->type->suffix;
	TRY(place->is_rank ? result_join_job(pattern, suffix, place->launched.member, &place->job,
					     folder, trace_fd)
			   : result_folder_create(pattern, suffix, folder, trace_fd));
	log_into_result(folder);
	return NULL;
}

// A program's standard output is its own, unless a person or a script for VTune reads the summary
// there. Open MPI gives each rank a terminal, though the job's output may be going to a file.
static bool keeps_stdout(const struct arguments *arguments, const struct rank_place *place)
{
	bool summarizes = argument_flag(arguments, OPTION_SUMMARY) && finalizes_at_once(arguments);
	bool is_watched = isatty(STDOUT_FILENO) && !place->is_rank;
	return !arguments->program || (summarizes && (is_watched || messages_called_as_vtune()));
}

static void announce_start(const struct session *session, const struct result_folder *folder)
{
	const struct sampling_plan *plan = &session->plan.sampling;
	scoped_free char *quoted = shell_quote(folder->path);
	say(MESSAGE_INFO, "Collection started%s. To %s it: kelvin -command %s -r %s",
	    plan->start_paused ? ", paused" : "", plan->start_paused ? "resume" : "stop",
	    plan->start_paused ? "resume" : "stop", quoted);
}

static struct error *complete_result(const struct arguments *arguments, struct session *session,
				     const struct rank_place *place,
				     const struct result_folder *folder, struct warm_up *warm_up)
{
	bool is_cancelled = session->ending == SESSION_CANCELLED;
	bool finalizes = finalizes_at_once(arguments) && !is_cancelled;
	const struct modules *modules = &session->collection.recorder.modules;
	struct finalize_options options = finalizing_of(arguments);
	options.module_fds = modules->fds.items;
	options.module_fd_count = modules->fds.count;
	options.warm_up = warm_up;

	say(MESSAGE_INFO, "%s", session_ending_text(session->ending));
	if (place->is_rank)
		return finish_rank(arguments, session, place, folder, finalizes ? &options : NULL);
	scoped(profile) struct profile profile = {0};
	struct error *err = is_cancelled ? result_folder_remove(folder)
			    : finalizes	 ? finalize_result(folder, &options, &profile)
					 : NULL;
	session_conclude(session, err);
	if (err || is_cancelled)
		return err;
	if (finalizes)
		return report_after_collection(arguments, folder, &profile);
	say_how_to_finalize(folder, "resolve its symbols");
	return NULL;
}

// A launcher judges a rank by Kelvin's status. A program that was ended as planned has not failed.
static bool returns_status(const struct arguments *arguments, const struct session *session,
			   const struct rank_place *place)
{
	if (argument_given(arguments, OPTION_RETURN_APP_EXITCODE))
		return argument_flag(arguments, OPTION_RETURN_APP_EXITCODE);
	return place->is_rank && (!session->target_was_ended || session->was_signalled);
}

static struct error *finish(const struct arguments *arguments, struct session *session,
			    const struct rank_place *place, const struct result_folder *folder,
			    struct warm_up *warm_up, int *exit_code)
{
	scoped_error struct error *err =
		complete_result(arguments, session, place, folder, warm_up);
	int status = session->launch.status;
	if (returns_status(arguments, session, place))
		*exit_code = WIFEXITED(status) ? WEXITSTATUS(status)
					       : EXIT_SIGNAL_BASE + WTERMSIG(status);
	if (session->plan.keeps_stdout || !ferror(stdout))
		return take_pointer(&err);
	// On standard error the summary is as a message, whose loss is no failure.
	clearerr(stdout);
	return NULL;
}

static struct error *keep_result(struct session *session, const struct rescue *rescue,
				 struct rank_place *place, struct result_folder *folder)
{
	if (session->ending == SESSION_CANCELLED)
		return NULL;
	struct error *err = rescue_if_removed(rescue, folder, place->is_rank ? &place->job : NULL,
					      place->launched.member);
	if (err)
		session_conclude(session, err);
	return err;
}

static struct error *collect_remotely(const struct arguments *arguments, int *exit_code)
{
	scoped(remote_address) struct remote_address address = {0};
	struct remote_plan plan;
	TRY(remote_plan_of(arguments, &address, &plan));
	scoped(result_folder) struct result_folder folder = RESULT_FOLDER_INIT;
	scoped(rank_place) struct rank_place no_rank = RANK_PLACE_INIT;
	int trace_fd = -1;
	TRY(create_result(arguments, &no_rank, &folder, &trace_fd));
	scoped(rescue) struct rescue rescue;
	rescue_init(&rescue, &folder, trace_fd);

	scoped(remote) struct remote remote;
	struct error *err = remote_connect(&remote, plan, folder.fd, trace_fd);
	if (!err) {
		struct session_plan wanted = session_plan_of(arguments, remote.bootstrap.cpu_count);
		wanted.keeps_stdout = keeps_stdout(arguments, &no_rank);
		err = remote_start(&remote, wanted);
	}
	if (err) {
		error_free(result_folder_remove(&folder));
		return err;
	}
	announce_start(&remote.session, &folder);
	remote_run(&remote);
	TRY(keep_result(&remote.session, &rescue, &no_rank, &folder));
	return finish(arguments, &remote.session, &no_rank, &folder, NULL, exit_code);
}

struct error *action_collect(const struct arguments *arguments, int *exit_code)
{
	TRY(check_options(arguments));
	if (argument_given(arguments, OPTION_TARGET_SYSTEM))
		return collect_remotely(arguments, exit_code);
	warn_if_meant_remotely(arguments);
	scoped_vec struct pids roots = {0};
	TRY(find_targets(arguments, &roots));
	scoped(result_folder) struct result_folder folder = RESULT_FOLDER_INIT;
	int trace_fd = -1;
	scoped(rank_place) struct rank_place place = RANK_PLACE_INIT;
	place.is_rank = launcher_find_rank(&place.launched);
	TRY(create_result(arguments, &place, &folder, &trace_fd));
	scoped(rescue) struct rescue rescue;
	rescue_init(&rescue, &folder, trace_fd);

	struct session_plan plan = session_plan_of(arguments, sysconf(_SC_NPROCESSORS_ONLN));
	plan.keeps_stdout = keeps_stdout(arguments, &place);
	plan.sampling.roots = roots;
	plan.sampling.local_ranks = place.launched.local_count;
	roots = (struct pids){0};
	scoped(session) struct session session;
	struct error *err = session_start(&session, plan, folder.fd, trace_fd);
	if (err) {
		error_free(place.is_rank ? result_leave_job(&place.job, &folder)
					 : result_folder_remove(&folder));
		return err;
	}
	session_announce_attached(&session);
	announce_start(&session, place.is_rank ? &place.job : &folder);
	scoped(warm_up) struct warm_up warm_up = {0};
	if (!place.is_rank && argument_flag(arguments, OPTION_AUTO_FINALIZE) &&
	    argument_choice(arguments, OPTION_FINALIZATION_MODE) == FINALIZATION_FULL)
		warm_up_start(&warm_up);
	session_run(&session);
	TRY(keep_result(&session, &rescue, &place, &folder));
	return finish(arguments, &session, &place, &folder, &warm_up, exit_code);
}
