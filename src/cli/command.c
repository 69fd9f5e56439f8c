// The -command action finds the collection, waiting if it is still starting, and tells it.
#include "cli/command.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "cli/actions.h"
#include "cli/common/messages.h"
#include "cli/results.h"
#include "cli/snapshot.h"
#include "collect/control/control.h"
#include "collect/job/commands.h"
#include "collect/job/liveness.h"
#include "store/trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define STARTUP_WAIT_NS (5 * NS_PER_SECOND)
#define RETRY_NS NS_PER_MS

struct command_attempt {
	const struct arguments *arguments;
	const char *path, *parent, *label;
	enum control_verb verb;
	const char *place;  // the path under its parent
	bool may_start_yet; // after a failure
};

static struct error *explain_silence(const struct result_folder *folder,
				     struct command_attempt *attempt)
{
	scoped_fd int fd = result_file_open(folder, RESULT_TRACE, O_RDONLY);
	scoped_free char *quoted = shell_quote(folder->path);
	struct stat trace;
	// A collector listens before it writes to its trace, so one with content is not starting.
	// But without -r, a newer result may be about to appear.
	attempt->may_start_yet =
		!attempt->path || (fd >= 0 && !fstat(fd, &trace) && !trace.st_size);
	if (fd >= 0 && trace_is_live(fd))
		return error_with_hint(
			error_new("the collector of %s cannot be reached from here", folder->path),
			"run the command on the collector's host, and in its container");
	return error_with_hint(error_new("no collection is running in %s", folder->path),
			       "it has ended; to read it: kelvin -report summary -r %s", quoted);
}

// Returns NULL unless a collector answers for a folder that is gone.
static struct error *explain_removal(const char *path)
{
	scoped_free char *status = NULL;
	scoped_error struct error *unanswered = control_send(path, CONTROL_STATUS, NULL, &status);
	// One that is starting may have made its folder meanwhile.
	if (unanswered || !access(path, F_OK))
		return NULL;
	scoped_free char *quoted = shell_quote(path);
	return error_with_hint(
		error_new("the collection is still running, but its result %s was removed", path),
		"end it, and it writes the result again: kelvin -command stop -r %s", quoted);
}

// A collection goes on when its result is removed, and root's takes commands from some who may not
// read it. Returns `unopened` if there is none.
static struct error *try_without_result(struct command_attempt *attempt, struct error *unopened,
					char **answer)
{
	// A snapshot is made of the result's files.
	bool may_call = attempt->path && attempt->verb != CONTROL_SNAPSHOT;
	struct error *err =
		may_call ? control_send(attempt->place, attempt->verb, attempt->label, answer)
			 : NULL;
	if (may_call && (!err || err->errnum != ECONNREFUSED)) {
		error_free(unopened);
		return err;
	}
	error_free(err);
	if (attempt->path && !may_call && unopened->errnum == ENOENT &&
	    (err = explain_removal(attempt->place))) {
		error_free(unopened);
		return err;
	}
	attempt->may_start_yet = unopened->errnum == ENOENT;
	if (!attempt->may_start_yet)
		return unopened;
	return error_with_hint(error_with_prefix(unopened, "no collection is running"),
			       "give the same -r DIR as to the collector");
}

static struct error *try_command(struct command_attempt *attempt, char **answer)
{
	scoped(result_folder) struct result_folder folder = RESULT_FOLDER_INIT;
	struct error *err = result_folder_open(attempt->path, attempt->parent, &folder);
	attempt->may_start_yet = false;
	if (err)
		return try_without_result(attempt, err, answer);
	if (attempt->verb == CONTROL_SNAPSHOT)
		err = take_snapshot(attempt->arguments, &folder, answer);
	else if (result_is_job(&folder))
		return job_send_command(&folder, attempt->verb, attempt->label, answer);
	else
		err = control_send(folder.path, attempt->verb, attempt->label, answer);
	if (!err || err->errnum != ECONNREFUSED)
		return err;
	error_free(err);
	return explain_silence(&folder, attempt);
}

static struct error *check_label(enum control_verb verb, const char *label)
{
	if (label && verb != CONTROL_MARK)
		return error_with_hint(error_usage("only -command mark takes a -label"),
				       "send 'kelvin -command mark -label TEXT' separately");
	if (label && strlen(label) > CONTROL_MOST_LABEL_BYTES)
		return error_with_hint(error_usage("the label is too long"), "use at most %d bytes",
				       CONTROL_MOST_LABEL_BYTES);
	return NULL;
}

struct error *action_command(const struct arguments *arguments)
{
	scoped_free char *place = new_result_pattern(arguments);
	struct command_attempt attempt = {
		arguments,
		argument_text(arguments, OPTION_RESULT_DIR),
		argument_text(arguments, OPTION_USER_DATA_DIR),
		argument_text(arguments, OPTION_LABEL),
		(enum control_verb)(CONTROL_PAUSE + argument_choice(arguments, ACTION_COMMAND)),
		place};
	TRY(check_label(attempt.verb, attempt.label));
	if (argument_given(arguments, OPTION_SNAPSHOT_DIR) && attempt.verb != CONTROL_SNAPSHOT)
		return error_with_hint(
			error_usage("only -command snapshot takes a -snapshot-dir"),
			"send 'kelvin -command snapshot -snapshot-dir DIR' separately");
	scoped_free char *answer = NULL;
	int64_t deadline_ns = monotonic_ns() + STARTUP_WAIT_NS;
	for (struct error *err; (err = try_command(&attempt, &answer)); sleep_ns(RETRY_NS)) {
		if (!attempt.may_start_yet || monotonic_ns() >= deadline_ns)
			return err;
		error_free(err);
	}
	if (attempt.verb != CONTROL_STATUS) {
		say(MESSAGE_INFO, "%s", answer);
		return NULL;
	}
	char *rest = answer;
	for (const char *line; (line = strsep(&rest, "\n"));) {
		scoped_free char *safe = text_safe(line);
		puts(safe);
	}
	return NULL;
}

bool is_collecting(const struct result_folder *folder)
{
	if (result_is_job(folder))
		return job_is_collecting(folder);
	scoped_fd int fd = result_file_open(folder, RESULT_TRACE, O_RDONLY);
	return fd >= 0 && trace_is_live(fd);
}

static struct error *send_if_collecting(const struct result_folder *folder, enum control_verb verb,
					const char *label, char **answer)
{
	if (!is_collecting(folder))
		return error_usage("no collection is running in %s", folder->path);
	return result_is_job(folder) ? job_send_command(folder, verb, label, answer)
				     : control_send(folder->path, verb, label, answer);
}

struct error *ask_if_paused(const struct result_folder *folder, bool *is_paused)
{
	scoped_free char *status = NULL;
	TRY(send_if_collecting(folder, CONTROL_STATUS, NULL, &status));
	*is_paused = status && strstr(status, CONTROL_STATE_PAUSED);
	return NULL;
}

struct error *command_collection(const struct result_folder *folder, enum viewer_command command,
				 const char *label, char **answer)
{
	static const enum control_verb verbs[] = {[VIEWER_PAUSE] = CONTROL_PAUSE,
						  [VIEWER_RESUME] = CONTROL_RESUME,
						  [VIEWER_MARK] = CONTROL_MARK,
						  [VIEWER_STOP] = CONTROL_STOP};
	// The page sends its label with every command, so only the length can be wrong.
	TRY(check_label(CONTROL_MARK, label));
	return send_if_collecting(folder, verbs[command], label, answer);
}
