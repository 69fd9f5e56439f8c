// The -gui action: serves one result or two until it is interrupted.
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "cli/actions.h"
#include "cli/command.h"
#include "cli/common/messages.h"
#include "cli/gui_browser.h"
#include "cli/report_options.h"
#include "cli/results.h"
#include "finalize/finalize.h"
#include "finalize/found_code.h"
#include "present/serve/routes.h"

#include <malloc.h>
#include <signal.h>
#include <sys/wait.h>

struct gui {
	struct viewer_host host; // first, so that it leads back here
	struct finalize_options finalizing;
	struct report_request defaults;
	struct buffer spelled_defaults;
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
	report_request_deinit(&gui->defaults);
	buffer_deinit(&gui->spelled_defaults);
}

static struct error *load(const struct viewer_host *host, const struct result_folder *folder,
			  struct profile *profile)
{
	return finalize_if_needed(folder, &((const struct gui *)host)->finalizing, profile);
}

static void spell_option(struct gui *gui, enum option_id id, const char *value)
{
	scoped_free char *word = xasprintf("-%s=%s", option_table[id].name, value);
	scoped_free char *quoted = shell_quote(word);
	buffer_printf(&gui->spelled_defaults, " %s", quoted);
}

// The options of -gui that hold for each of its reports.
static struct error *set_defaults(struct gui *gui, const struct arguments *arguments)
{
	for (enum option_id id = OPTION_SEARCH_DIR; id <= OPTION_SOURCE_SEARCH_DIR; id++) {
		vec_for_each(dir, &arguments->values[id].texts)
			spell_option(gui, id, *dir);
	}
	for (enum option_id id = OPTION_SLOW_FRAMES; id <= OPTION_FAST_FRAMES; id++) {
		if (argument_given(arguments, id))
			spell_option(gui, id, argument_text(arguments, id));
	}
	gui->host.defaults = &gui->defaults.options;
	gui->host.spelled_defaults = buffer_text(&gui->spelled_defaults);
	return request_of_arguments(arguments, &gui->defaults);
}

static struct error *open_results(struct gui *gui, const struct arguments *arguments)
{
	gui->finalizing = finalizing_of(arguments);
	gui->host.code_finder = code_finder_of(&gui->finalizing);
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

struct error *action_gui(const struct arguments *arguments)
{
	scoped(gui) struct gui gui = {{load, is_collecting, ask_if_paused, command_collection},
				      .folders = {{.fd = -1}, {.fd = -1}}};
	TRY(set_defaults(&gui, arguments));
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
