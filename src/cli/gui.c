// The -gui action: serves one result or two until it is interrupted.
#include "base/cleanup.h"
#include "base/macros.h"
#include "cli/actions.h"
#include "cli/gui_browser.h"
#include "cli/gui_control.h"
#include "cli/messages.h"
#include "cli/report_options.h"
#include "cli/results.h"
#include "finalize/finalize.h"
#include "present/serve/routes.h"

#include <malloc.h>
#include <signal.h>
#include <sys/wait.h>

struct gui {
	struct viewer_host host; // first, so that it leads back here
	struct finalize_options finalizing;
	VEC(char *) common_words;
	struct result_folder folders[MOST_COMPARED];
	struct viewer viewer;
	struct http_server *server;
};

static void gui_deinit(struct gui *gui)
{
	http_stop(gui->server);
	for (size_t i = 0; i < MOST_COMPARED; i++) {
		shown_result_deinit(&gui->viewer.results[i]);
		result_folder_deinit(&gui->folders[i]);
	}
	vec_for_each(word, &gui->common_words)
		free(*word);
	vec_deinit(&gui->common_words);
}

static struct error *read_options(char *const *argv, options_user *use, void *context)
{
	scoped(arguments) struct arguments arguments = {0};
	scoped(report_request) struct report_request request = {.is_silent = true};
	TRY(arguments_parse(argv, &arguments));
	if (arguments.action == ACTION_REPORT)
		TRY(request_read_report(&request, &arguments));
	if (arguments.action != ACTION_REPORT || request.is_answered || request.lists_columns)
		return error_usage("'?' lists choices on the command line only");
	return use(context, &request.options);
}

static struct error *load(const struct viewer_host *host, const struct result_folder *folder,
			  struct profile *profile)
{
	return finalize_if_needed(folder, &((const struct gui *)host)->finalizing, profile);
}

static void pass_on_options(struct gui *gui, const struct arguments *arguments)
{
	static const enum option_id passed[] = {OPTION_SEARCH_DIR, OPTION_SOURCE_SEARCH_DIR,
						OPTION_SLOW_FRAMES, OPTION_FAST_FRAMES};
	for (size_t i = 0; i < COUNT_OF(passed); i++) {
		const struct option_spec *option = &option_table[passed[i]];
		struct texts values = argument_list(arguments, passed[i]);
		if (option->kind == VALUE_NUMBER && argument_given(arguments, passed[i]))
			vec_push(&gui->common_words,
				 xasprintf("-%s=%.15g", option->name,
					   argument_number(arguments, passed[i])));
		for (size_t j = 0; option->kind == VALUE_TEXTS && j < values.count; j++)
			vec_push(&gui->common_words,
				 xasprintf("-%s=%s", option->name, values.items[j]));
	}
	vec_push(&gui->common_words, NULL);
	gui->host.common_words = gui->common_words.items;
}

static struct error *open_results(struct gui *gui, const struct arguments *arguments)
{
	gui->finalizing = finalizing_for_reports(arguments);
	gui->viewer = (struct viewer){&gui->host, .result_count = count_results(arguments)};
	for (size_t i = 0; i < gui->viewer.result_count; i++) {
		TRY(open_named_result(arguments, i, &gui->folders[i]));
		TRY(shown_result_init(&gui->viewer.results[i], &gui->host, &gui->folders[i]));
	}
	// A live result is read again and again, and has the same to say each time.
	gui->finalizing.listener = NULL;
	return NULL;
}

// Each request needs about as much as the last, and fresh pages would double its time. Threads
// come and go with connections, so they share one heap.
static void keep_freed_memory(void)
{
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_MAX, 0);
	mallopt(M_TRIM_THRESHOLD, 256 << 20);
}

// Under nohup, a hangup stays ignored.
static sigset_t block_signals(void)
{
	static const int awaited[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};
	sigset_t signals;
	sigemptyset(&signals);
	for (size_t i = 0; i < COUNT_OF(awaited); i++) {
		struct sigaction action;
		if (!sigaction(awaited[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&signals, awaited[i]);
	}
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	return signals;
}

static void wait_for_interruption(const sigset_t *signals, pid_t browser)
{
	for (int number, status; !sigwait(signals, &number) && number == SIGCHLD;) {
		if (browser && waitpid(browser, &status, WNOHANG) == browser && status)
			say(MESSAGE_WARNING, "the browser failed to start; open the address "
					     "yourself, or set BROWSER");
	}
	// A second one need not wait for the requests under way.
	pthread_sigmask(SIG_UNBLOCK, signals, NULL);
}

struct error *action_gui(const struct arguments *arguments, int *exit_code)
{
	(void)exit_code;
	scoped(gui) struct gui gui = {{read_options, NULL, load, is_collecting, command_collection},
				      .folders = {{.fd = -1}, {.fd = -1}}};
	pass_on_options(&gui, arguments);
	TRY(open_results(&gui, arguments));
	keep_freed_memory();
	sigset_t signals = block_signals();
	TRY(http_start((uint16_t)argument_integer(arguments, OPTION_WEB_PORT), viewer_handle,
		       &gui.viewer, &gui.server));
	scoped_free char *address = http_address(gui.server);
	puts(address);
	TRY(report_flush(stdout));
	say(MESSAGE_INFO, "Showing %s at that address; Ctrl-C ends it.", gui.folders[0].path);
	bool opens_browser = argument_flag(arguments, OPTION_BROWSER);
	if (!opens_browser)
		suggest_tunnel(gui.server);
	wait_for_interruption(&signals, opens_browser ? open_browser(gui.server) : 0);
	return NULL;
}
