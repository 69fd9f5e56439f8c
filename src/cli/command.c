// The -command action: finds the collection, waiting if it is still starting, and tells it.
#include "base/cleanup.h"
#include "base/text.h"
#include "cli/actions.h"
#include "cli/common/messages.h"
#include "cli/results.h"
#include "collect/control/control.h"
#include "collect/job/commands.h"
#include "store/trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define STARTUP_WAIT_NS (5 * NS_PER_SECOND)
#define RETRY_NS NS_PER_MS

static const enum control_verb verbs[] = {
	[CONTROL_CHOICE_PAUSE] = CONTROL_PAUSE,	  [CONTROL_CHOICE_RESUME] = CONTROL_RESUME,
	[CONTROL_CHOICE_MARK] = CONTROL_MARK,	  [CONTROL_CHOICE_STATUS] = CONTROL_STATUS,
	[CONTROL_CHOICE_STOP] = CONTROL_STOP,	  [CONTROL_CHOICE_DETACH] = CONTROL_DETACH,
	[CONTROL_CHOICE_CANCEL] = CONTROL_CANCEL,
};

struct attempt {
	const char *path, *parent, *label;
	enum control_verb verb;
	const char *place;  // the path under its parent
	bool may_start_yet; // after a failure
};

static struct error *explain_silence(const struct result_folder *folder, struct attempt *attempt)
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

// A collection goes on when its result is removed, and root's takes commands from some who may not
// read it. Returns `unopened` if there is none.
static struct error *try_without_result(struct attempt *attempt, struct error *unopened,
					char **answer)
{
	struct error *err =
		attempt->path ? control_send(attempt->place, attempt->verb, attempt->label, answer)
			      : NULL;
	if (attempt->path && (!err || err->errnum != ECONNREFUSED)) {
		error_free(unopened);
		return err;
	}
	error_free(err);
	attempt->may_start_yet = unopened->errnum == ENOENT;
	if (!attempt->may_start_yet)
		return unopened;
	return error_with_hint(error_with_prefix(unopened, "no collection is running"),
			       "give the same -r DIR as to the collector");
}

static struct error *try_command(struct attempt *attempt, char **answer)
{
	scoped(result_folder) struct result_folder folder = RESULT_FOLDER_INIT;
	struct error *err = result_folder_open(attempt->path, attempt->parent, &folder);
	attempt->may_start_yet = false;
	if (err)
		return try_without_result(attempt, err, answer);
	if (result_is_job(&folder))
		return job_send_command(&folder, attempt->verb, attempt->label, answer);
	err = control_send(folder.path, attempt->verb, attempt->label, answer);
	if (!err || err->errnum != ECONNREFUSED)
		return err;
	error_free(err);
	return explain_silence(&folder, attempt);
}

static struct error *check_label(const struct attempt *attempt)
{
	if (attempt->label && attempt->verb != CONTROL_MARK)
		return error_with_hint(error_usage("only -command mark takes a -label"),
				       "send 'kelvin -command mark -label TEXT' separately");
	if (attempt->label && strlen(attempt->label) > CONTROL_MOST_LABEL_BYTES)
		return error_with_hint(error_usage("the label is too long"), "use at most %d bytes",
				       CONTROL_MOST_LABEL_BYTES);
	return NULL;
}

struct error *action_command(const struct arguments *arguments, int *exit_code)
{
	(void)exit_code;
	scoped_free char *place = new_result_pattern(arguments);
	struct attempt attempt = {argument_text(arguments, OPTION_RESULT_DIR),
				  argument_text(arguments, OPTION_USER_DATA_DIR),
				  argument_text(arguments, OPTION_LABEL),
				  verbs[argument_choice(arguments, ACTION_COMMAND)], place};
	TRY(check_label(&attempt));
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
