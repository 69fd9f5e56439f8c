#include "base/cleanup.h"
#include "cli/actions.h"
#include "cli/common/messages.h"
#include "cli/complete.h"
#include "cli/overruled.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

// clang-format off
static action_function *const actions[] = {
	[ACTION_COMMAND] = action_command,
	[ACTION_REPORT] = action_report,
	[ACTION_EXPORT] = action_export,
	[ACTION_FINALIZE] = action_finalize,
	[ACTION_IMPORT] = action_import,
	[ACTION_GUI] = action_gui,
	[ACTION_SELF_CHECK] = action_self_check,
	[ACTION_EVENT_LIST] = action_event_list,
	[ACTION_HELP] = action_help,
	[ACTION_VERSION] = action_version,
};
// clang-format on

// A file opened as descriptor 2 would receive the messages. These stand-ins cannot be written, and
// a target does not inherit them, so a closed stream still behaves as closed.
static void occupy_closed_streams(void)
{
	int fd;
	while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		continue;
	close_fd(&fd);
}

static void do_nothing(int signal_number)
{
	(void)signal_number;
}

// A write past 'ulimit -f' then fails as any other. Unlike ignoring, a target does not inherit
// this.
static void survive_file_size_limit(void)
{
	if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
		signal(SIGXFSZ, SIG_IGN);
}

static struct error *run(char *const *argv, int *exit_code)
{
	scoped(arguments) struct arguments arguments = {0};
	TRY(arguments_parse(argv, &arguments));
	if (argument_flag(&arguments, OPTION_VERBOSE))
		messages_show_from(MESSAGE_LOG);
	else if (argument_flag(&arguments, OPTION_QUIET))
		messages_show_from(MESSAGE_WARNING);

	warn_of_overruled_options(&arguments);
	TRY(arguments.action == ACTION_COLLECT ? action_collect(&arguments, exit_code)
					       : actions[arguments.action](&arguments));
	if (fflush(stdout) || ferror(stdout))
		return error_from_errno(errno, "cannot write to standard output");
	return NULL;
}

int main(int argc, char **argv)
{
	occupy_closed_streams();
	survive_file_size_limit();
	messages_init(argv[0]);
	if (argc > 1 && strcmp(argv[1], COMPLETE_FLAG) == 0) {
		complete_words(argv + 2);
		return EXIT_DONE;
	}
	int exit_code = EXIT_DONE;
	struct error *err = run(argv, &exit_code);
	return err ? (int)messages_fail(err) : exit_code;
}
