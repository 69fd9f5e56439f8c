#include "collect/job/commands.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/control/loan.h"
#include "collect/os/platform.h"
#include "store/trace/reader.h"

#include <fcntl.h>
#include <inttypes.h>

#define STARTUP_WAIT_NS (5 * NS_PER_SECOND)
#define STARTUP_POLL_NS (10 * NS_PER_MS)
// After this, ranks without a part are taken to run without Kelvin.
#define LONGEST_STARTUP_NS (30 * NS_PER_SECOND)

struct rank_call {
	uint32_t rank;
	int fd;
};

// A collector listens before it writes to its trace.
static bool all_are_listening(const struct result_folder *job, struct rank_numbers *ranks)
{
	job_list_parts(job, ranks);
	if (!ranks->count || ranks->count < job_rank_count(job))
		return false;
	vec_for_each(rank, ranks) {
		scoped_fd int fd = job_open_trace(job, *rank);
		struct stat trace;
		if (fd < 0 || fstat(fd, &trace) || !trace.st_size)
			return false;
	}
	return true;
}

static void list_once_started(const struct result_folder *job, struct rank_numbers *ranks)
{
	struct stat founded;
	bool is_young = fstatat(job->fd, RESULT_JOB, &founded, AT_SYMLINK_NOFOLLOW) == 0 &&
			file_modified_ns(&founded) >
				(uint64_t)(clock_read_ns(CLOCK_REALTIME) - LONGEST_STARTUP_NS);
	int64_t end_ns = monotonic_ns() + (is_young ? STARTUP_WAIT_NS : 0);
	while (!all_are_listening(job, ranks) && monotonic_ns() < end_ns)
		sleep_ns(STARTUP_POLL_NS);
}

// The descriptor on which the rank will answer, or -1.
static int call_rank(const struct result_folder *job, uint32_t rank, enum control_verb verb,
		     const char *label, size_t *unreached)
{
	scoped(result_folder) struct result_folder part = RESULT_FOLDER_INIT;
	int fd = -1;
	scoped_error struct error *err =
		job_open_part(job, rank, &part) ?: control_call(part.path, verb, label, &fd);
	scoped_fd int trace_fd = err ? job_open_trace(job, rank) : -1;
	*unreached += trace_fd >= 0 && trace_is_live(trace_fd);
	return fd;
}

static struct error *explain_silence(const struct result_folder *job, size_t unreached)
{
	scoped_free char *quoted = shell_quote(job->path);
	if (unreached)
		return error_with_hint(
			error_new("no rank of %s can be reached from here", job->path),
			"run the command on each of the job's hosts, and in its container");
	return error_with_hint(error_new("no collection is running in %s", job->path),
			       "it has ended; to read it: kelvin -report summary -r %s", quoted);
}

struct error *job_send_command(const struct result_folder *job, enum control_verb verb,
			       const char *label, char **answer)
{
	scoped_vec struct rank_numbers ranks = {0};
	scoped_vec VEC(struct rank_call) calls = {0};
	size_t unreached = 0;
	list_once_started(job, &ranks);
	raise_descriptor_limit();
	// All are told before any is waited for: once one rank ends, the launcher kills the rest.
	vec_for_each(rank, &ranks) {
		int fd = call_rank(job, *rank, verb, label, &unreached);
		if (fd >= 0)
			vec_push(&calls, (struct rank_call){*rank, fd});
	}
	scoped(buffer) struct buffer text = {0};
	scoped_error struct error *failure = NULL;
	size_t failures = 0;
	vec_for_each(call, &calls) {
		scoped_free char *said = NULL;
		// The ranks of a job are finalized without their collectors' files.
		scoped(loan) struct loan loan = {0};
		loan_receive(call->fd, &loan);
		struct error *err = control_await(job->path, call->fd, &said);
		if (err && failures++)
			error_free(err);
		else if (err)
			failure = error_with_prefix(err, "rank %" PRIu32, call->rank);
		else if (verb == CONTROL_STATUS)
			buffer_printf(&text, "%sRank %" PRIu32 ": %s", text.size ? "\n\n" : "",
				      call->rank, said);
		else if (!text.size)
			buffer_printf(&text, "%s", said);
	}
	if (failures == calls.count)
		return failure ? take_pointer(&failure) : explain_silence(job, unreached);
	const char *gap = verb == CONTROL_STATUS ? "\n\n" : " ";
	if (failure)
		buffer_printf(&text, "%s%zu of %zu ranks did not confirm it, as %s.", gap, failures,
			      calls.count, failure->message);
	if (unreached)
		buffer_printf(&text,
			      "%sRanks out of reach: %zu; run the command on their hosts too.", gap,
			      unreached);
	*answer = xstrdup(buffer_text(&text));
	return NULL;
}
