#include "cli/collect_rank.h"

#include "base/cleanup.h"
#include "cli/common/messages.h"
#include "cli/report.h"
#include "cli/results.h"
#include "collect/job/liveness.h"

#include <stdio.h>
#include <sys/wait.h>

void rank_place_deinit(struct rank_place *place)
{
	result_folder_deinit(&place->job);
}

static struct error *conclude(const struct arguments *arguments, struct session *session,
			      const struct rank_place *place, const struct result_folder *part,
			      const struct finalize_options *options)
{
	const struct result_folder *job = &place->job;
	enum job_standing standing = job_end_rank(job, part, place->launched.member);
	bool finalizes = options && standing == JOB_IS_OVER;
	scoped(profile) struct profile profile = {0};
	struct error *err = finalizes ? finalize_result(job, options, &profile) : NULL;
	session_conclude(session, err);
	if (err || standing == JOB_GOES_ON)
		return err;
	// Open MPI gives each rank a terminal, though the job's output may be going to a file.
	setenv("NO_COLOR", "1", true);
	if (finalizes)
		return report_after_collection(arguments, job, &profile);
	say_how_to_finalize(job, "merge the ranks");
	return NULL;
}

// The launcher takes Kelvin's exit for that of the rank, and would end the job.
static void outlast_program(struct launch *launch)
{
	siginfo_t ended;
	while (!launch->has_exited && waitid(P_ALL, 0, &ended, WEXITED | WNOWAIT) == 0)
		launch_reap(launch);
}

struct error *finish_rank(const struct arguments *arguments, struct session *session,
			  const struct rank_place *place, const struct result_folder *part,
			  const struct finalize_options *options)
{
	bool is_cancelled = session->ending == SESSION_CANCELLED;
	struct error *err = is_cancelled ? result_leave_job(&place->job, part)
					 : conclude(arguments, session, place, part, options);
	if (is_cancelled)
		session_conclude(session, err);
	if (session->ending == SESSION_DETACHED && session->plan.program) {
		fflush(stdout);
		outlast_program(&session->launch);
	}
	return err;
}
