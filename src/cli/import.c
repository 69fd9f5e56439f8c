// The -import action: from a perf.data file to a result and its summary.
#include "collect/import/import.h"

#include "base/cleanup.h"
#include "cli/actions.h"
#include "cli/common/collect_plan.h"
#include "cli/common/messages.h"
#include "cli/report.h"
#include "cli/results.h"
#include "collect/os/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

static void do_nothing(int signal_number)
{
	(void)signal_number;
}

static struct error *open_recording(const char *path, int *fd_out)
{
	bool is_standard_input = strcmp(path, "-") == 0;
	scoped_fd int fd = is_standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
					     : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat status;
	if (fd < 0 || fstat(fd, &status)) {
		const char *hint = errno == EACCES
					   ? "perf lets only the user who recorded read it; "
					     "import as that user, or change its owner"
					   : "name the file that 'perf record' wrote";
		return error_with_hint(error_from_errno(errno, "cannot read %s", path), "%s", hint);
	}
	if (isatty(fd))
		return error_with_hint(error_usage("a recording cannot come from a terminal"),
				       "name a file, or pipe 'perf record -o -' into Kelvin");
	// Ctrl-C reaches the perf that writes the pipe too, and it then ends the recording in
	// order.
	struct sigaction once = {.sa_handler = do_nothing, .sa_flags = SA_RESETHAND | SA_RESTART};
	if (S_ISFIFO(status.st_mode) && signal(SIGINT, SIG_IGN) != SIG_IGN)
		sigaction(SIGINT, &once, NULL);
	*fd_out = take_fd(&fd);
	return NULL;
}

static struct error *finish(const struct arguments *arguments, const struct result_folder *folder,
			    struct warm_up *warm_up)
{
	if (!finalizes_at_once(arguments)) {
		say_how_to_finalize(folder, "resolve its symbols");
		return NULL;
	}
	struct finalize_options options = finalizing_of(arguments);
	options.warm_up = warm_up;
	scoped(profile) struct profile profile = {0};
	TRY(finalize_result(folder, &options, &profile));
	return report_after_collection(arguments, folder, &profile);
}

struct error *action_import(const struct arguments *arguments)
{
	const char *path = argument_text(arguments, ACTION_IMPORT);
	const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
	scoped_fd int fd = -1;
	TRY(open_recording(path, &fd));
	scoped(result_folder) struct result_folder folder = RESULT_FOLDER_INIT;
	int trace_fd = -1;
	scoped_free char *pattern = new_result_pattern(arguments);
	TRY(result_folder_create(pattern, "im", &folder, &trace_fd));
	log_into_result(&folder);
	scoped(rescue) struct rescue rescue;
	rescue_init(&rescue, &folder, trace_fd);

	raise_descriptor_limit();
	scoped(warm_up) struct warm_up warm_up = {0};
	if (argument_choice(arguments, OPTION_FINALIZATION_MODE) == FINALIZATION_FULL)
		warm_up_start(&warm_up);
	struct import_plan plan = {fd, folder.fd, argument_list(arguments, OPTION_SEARCH_DIR),
				   &messages_listener};
	struct error *err = import_perf_data(&plan, trace_fd);
	if (err) {
		error_free(result_folder_remove(&folder));
		return error_with_prefix(err, "cannot import %s", name);
	}
	TRY(rescue_if_removed(&rescue, &folder, NULL, (struct job_member){0}));
	say(MESSAGE_INFO, "Imported %s into %s.", name, folder.path);
	return finish(arguments, &folder, &warm_up);
}
