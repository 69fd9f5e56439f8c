#include "cli/common/messages.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"

#include <pthread.h>
#include <stdio.h>

#define ERASE_LINE "\r\033[K"
#define PROGRESS_DELAY_NS (300 * NS_PER_MS)
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

// A log that reaches this size keeps its start and its end.
enum { MOST_LOG_BYTES = 256 << 10, KEPT_LOG_BYTES = 32 << 10 };

struct tone {
	const char *label, *colour;
};

static const struct tone plain_tone = {"", NULL}, warning_tone = {"warning: ", "1;33"},
			 error_tone = {"error: ", "1;31"}, hint_tone = {"hint: ", "1;36"};

static struct {
	pthread_mutex_t lock;
	const char *prefix;
	bool as_vtune, on_terminal, colour;
	enum message_level least_shown;
	int log_fd;
	int64_t started_ns;
	int64_t next_progress_ns; // 0 between steps
	bool progress_showing;
} voice = {PTHREAD_MUTEX_INITIALIZER, "kelvin", .least_shown = MESSAGE_INFO, .log_fd = -1};

static bool is_capable_terminal(int fd)
{
	const char *term = getenv("TERM");
	return isatty(fd) && !(term && strcmp(term, "dumb") == 0);
}

bool wants_colour(int fd)
{
	const char *no_colour = getenv("NO_COLOR");
	return is_capable_terminal(fd) && !(no_colour && *no_colour);
}

static void out_of_memory(void)
{
	fprintf(stderr,
		"%s: error: out of memory\n%s: hint: free some, or raise 'ulimit -v'; what was "
		"collected is kept\n",
		voice.prefix, voice.prefix);
	_exit(EXIT_FAILED);
}

void messages_init(const char *argv0)
{
	static const struct {
		const char *program, *prefix;
	} aliases[] = {{"vtune", "vtune"}, {"amplxe-cl", "amplxe"}};
	for (size_t i = 0; argv0 && i < COUNT_OF(aliases); i++) {
		if (strcmp(path_basename(argv0), aliases[i].program) == 0) {
			voice.prefix = aliases[i].prefix;
			voice.as_vtune = true;
		}
	}
	voice.on_terminal = is_capable_terminal(STDERR_FILENO);
	voice.colour = wants_colour(STDERR_FILENO);
	voice.started_ns = monotonic_ns();
	alloc_on_failure(out_of_memory);
}

bool messages_called_as_vtune(void)
{
	return voice.as_vtune;
}

void messages_show_from(enum message_level level)
{
	voice.least_shown = level;
}

void messages_log_to(int fd)
{
	pthread_mutex_lock(&voice.lock);
	if (voice.log_fd >= 0)
		copy_file(voice.log_fd, fd);
	close_fd(&voice.log_fd);
	voice.log_fd = fd;
	pthread_mutex_unlock(&voice.lock);
}

// One write a line keeps it whole among the target's output. A failure has nowhere to be told.
static void write_line(int fd, const char *start, const char *text, const char *end)
{
	scoped(buffer) struct buffer line = {0};
	buffer_printf(&line, "%s", start);
	buffer_append_safe(&line, text);
	buffer_printf(&line, "%s", end);
	(void)write_all(fd, line.data, line.size);
}

static void erase_progress(void)
{
	if (voice.progress_showing)
		write_line(STDERR_FILENO, ERASE_LINE, "", "");
	voice.progress_showing = false;
}

static void shorten_log(int fd)
{
	struct stat log;
	if (fstat(fd, &log) || log.st_size < MOST_LOG_BYTES)
		return;
	scoped_free char *end = xcalloc(KEPT_LOG_BYTES + 1, 1);
	if (read_at(fd, end, KEPT_LOG_BYTES, (uint64_t)log.st_size - KEPT_LOG_BYTES) &&
	    ftruncate(fd, KEPT_LOG_BYTES) == 0)
		write_line(fd, "\n[lines are left out here]", "", strchrnul(end, '\n'));
}

static void speak(const struct tone *tone, bool shown, const char *text)
{
	char start[64];
	pthread_mutex_lock(&voice.lock);
	if (voice.log_fd >= 0) {
		double seconds = (double)(monotonic_ns() - voice.started_ns) / NS_PER_SECOND;
		snprintf(start, sizeof(start), "%9.3f %s", seconds, tone->label);
		shorten_log(voice.log_fd);
		write_line(voice.log_fd, start, text, "\n");
	}
	if (shown) {
		if (voice.colour && tone->colour)
			snprintf(start, sizeof(start), "%s: \033[%sm%s\033[0m", voice.prefix,
				 tone->colour, tone->label);
		else
			snprintf(start, sizeof(start), "%s: %s", voice.prefix, tone->label);
		erase_progress();
		write_line(STDERR_FILENO, start, text, "\n");
	}
	pthread_mutex_unlock(&voice.lock);
}

static void on_message(void *context, enum message_level level, const char *text)
{
	(void)context;
	speak(level == MESSAGE_WARNING ? &warning_tone : &plain_tone, level >= voice.least_shown,
	      text);
}

static void on_progress(void *context, const char *step, uint64_t done, uint64_t total)
{
	(void)context;
	if (!voice.on_terminal || voice.least_shown > MESSAGE_INFO)
		return;
	int64_t now_ns = monotonic_ns();
	pthread_mutex_lock(&voice.lock);
	if (done >= total) {
		erase_progress();
		voice.next_progress_ns = 0;
	} else if (!voice.next_progress_ns) {
		voice.next_progress_ns = now_ns + PROGRESS_DELAY_NS;
	} else if (now_ns >= voice.next_progress_ns) {
		scoped_free char *text = xasprintf("%s: %.60s %d%%", voice.prefix, step,
						   (int)(100.0 * (double)done / (double)total));
		write_line(STDERR_FILENO, ERASE_LINE, text, "");
		voice.progress_showing = true;
		voice.next_progress_ns = now_ns + PROGRESS_INTERVAL_NS;
	}
	pthread_mutex_unlock(&voice.lock);
}

const struct listener messages_listener = {on_message, on_progress, NULL};

static void explain(const struct tone *tone, struct error *err)
{
	speak(tone, true, err->message);
	if (err->hint)
		speak(&hint_tone, true, err->hint);
	error_free(err);
}

enum exit_code messages_fail(struct error *err)
{
	enum exit_code code = err->usage ? EXIT_USAGE : EXIT_FAILED;
	explain(&error_tone, err);
	return code;
}

void messages_warn(struct error *err)
{
	explain(&warning_tone, err);
}
