#include "collect/remote/bootstrap.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "collect/link/libraries.h"

#include <sys/utsname.h>

#define AGENT_NAME "kelvin-agent"
#define GREETING "kelvin-machine "
#define FOLDER_NEWS "kelvin-folder "
#define USUAL_FOLDERS "\"${TMPDIR:-/tmp}\" /tmp /var/tmp /dev/shm \"$HOME\""

// The login shell may be csh or fish, so this is all that it gets to read. Its start-up files may
// print anything before the greeting.
#define LOGIN_COMMAND                                                                              \
	"exec sh -c 'echo; echo " GREETING "$(uname -sm); read -r kelvin_script; "                 \
	"eval \"$kelvin_script\"'"

// One line. `test -x` fails on a noexec mount. Nothing follows the agent's bytes until it has
// spoken, so it does no harm that head reads ahead. The shell outlives the agent, to clean up.
#define SCRIPT                                                                                     \
	"kelvin_start() { kelvin_agent=\"$1/" AGENT_NAME "\"; "                                    \
	"true >\"$kelvin_agent\" && chmod 700 \"$kelvin_agent\" && test -x \"$kelvin_agent\" || "  \
	"{ rm -rf \"$1\"; return; }; "                                                             \
	"echo " FOLDER_NEWS "made; "                                                               \
	"head -c %zu >\"$kelvin_agent\" && test $(wc -c <\"$kelvin_agent\") -eq %zu && "           \
	"\"$kelvin_agent\" serve \"$1\"; "                                                         \
	"test $? -eq %d || rm -rf \"$1\"; exit; }; "                                               \
	"trap 'rm -rf \"$kelvin_folder\"; exit' HUP PIPE TERM; "                                   \
	"for kelvin_base in %s; do "                                                               \
	"kelvin_folder=$(mktemp -d \"$kelvin_base/kelvin-agent-XXXXXX\" 2>/dev/null) && "          \
	"kelvin_start \"$kelvin_folder\"; done; echo " FOLDER_NEWS "none\n"

enum { MOST_FILE_BYTES = 256 << 20, MOST_NOISE_BYTES = 1 << 20 };

static const char *host_of(const struct bootstrap *b)
{
	return b->ssh->address->destination;
}

// `what` begins the error if the connection ends.
static struct error *wait_for_more(const struct bootstrap *b, const char *what)
{
	if (b->ssh->wire.is_closed)
		return ssh_explain_end(b->ssh, what);
	if (b->ssh->wire.is_garbled ||
	    byte_queue_front(&b->ssh->wire.inbox).size > MOST_NOISE_BYTES)
		return error_with_hint(error_new("%s %s: something else writes to the connection",
						 what, host_of(b)),
				       "keep the shell's start-up files there from starting "
				       "programs in sessions without a terminal");
	scoped_vec struct poll_set set = {0};
	vec_push(&set, (struct pollfd){b->signal_fd, POLLIN});
	ssh_add_fds(b->ssh, &set);
	poll(set.items, set.count, -1);
	bool from_terminal;
	if (signals_read(b->signal_fd, &from_terminal))
		return error_new("interrupted while connecting to %s", host_of(b));
	ssh_work(b->ssh);
	return NULL;
}

// Gives the rest of the line that has the marker.
static struct error *wait_for_line(const struct bootstrap *b, const char *marker, const char *what,
				   char **rest)
{
	struct byte_queue *inbox = &b->ssh->wire.inbox;
	for (size_t length = strlen(marker);;) {
		struct bytes got = byte_queue_front(inbox);
		const uint8_t *start = got.size ? memmem(got.data, got.size, marker, length) : NULL;
		const uint8_t *end =
			start ? memchr(start, '\n', got.size - (size_t)(start - got.data)) : NULL;
		if (end) {
			*rest = xstrndup((const char *)start + length,
					 (size_t)(end - start) - length);
			byte_queue_take(inbox, (size_t)(end + 1 - got.data));
			return NULL;
		}
		TRY(wait_for_more(b, what));
	}
}

// `build_folder` is where the build tree has this machine's own.
static bool read_own_file(const char *machine, const char *build_folder, const char *name,
			  struct buffer *contents)
{
	struct utsname own;
	scoped_free char *folder = procfs_executable(getpid());
	if (!folder || uname(&own))
		return false;
	*strrchr(folder, '/') = '\0';
	bool is_native = strcmp(machine, own.machine) == 0;
	scoped_free char *built = is_native
					  ? xasprintf("%s/%s/%s", folder, build_folder, name)
					  : xasprintf("%s/src/agent/%s/%s", folder, machine, name);
	scoped_free char *installed =
		xasprintf("%s/../lib/kelvin/%s/%s", folder, is_native ? "." : machine, name);
	scoped_error struct error *err =
		read_file(access(built, F_OK) ? installed : built, MOST_FILE_BYTES, contents);
	return !err;
}

static struct error *choose_agent(struct bootstrap *b, const char *system, struct buffer *agent)
{
	static const char *const systems[] = {"Linux x86_64", "Linux aarch64"};
	for (size_t i = 0; i < COUNT_OF(systems); i++) {
		if (strcmp(system, systems[i]) == 0)
			b->machine = strchr(systems[i], ' ') + 1;
	}
	if (!b->machine)
		return error_with_hint(
			error_new("%s is a '%s' machine, for which Kelvin has no agent", host_of(b),
				  system),
			"name a target that runs 64-bit Linux on x86_64 or aarch64");
	if (read_own_file(b->machine, ".", AGENT_NAME, agent))
		return NULL;
	return error_with_hint(
		error_new("this Kelvin has no agent for %s, an %s machine", host_of(b), b->machine),
		"run 'make agents install' in Kelvin's sources, or copy the agent of a Kelvin that "
		"was built on such a machine to lib/kelvin/%s",
		b->machine);
}

static struct error *make_folder(const struct bootstrap *b, size_t agent_bytes)
{
	scoped_free char *bases = b->tmp_dir ? shell_quote(b->tmp_dir) : xstrdup(USUAL_FOLDERS);
	buffer_printf(byte_queue_back(&b->ssh->wire.outbox), SCRIPT, agent_bytes, agent_bytes,
		      AGENT_KEEPS_FOLDER, bases);
	scoped_free char *news = NULL;
	TRY(wait_for_line(b, FOLDER_NEWS, "cannot make a folder on", &news));
	if (strcmp(news, "made") == 0)
		return NULL;
	return error_with_hint(
		error_new("cannot make a folder for the agent in %s on %s",
			  b->tmp_dir ? b->tmp_dir : "any of the usual places", host_of(b)),
		"give -target-tmp-dir a folder there that you can write, and that is not mounted "
		"noexec");
}

static struct error *wait_for_hello(struct bootstrap *b)
{
	struct wire_frame hello;
	while (!wire_next(&b->ssh->wire, &hello)) {
		struct error *err = wait_for_more(b, "cannot start the agent on");
		if (err && b->ssh->wire.is_closed)
			return error_with_hint(err, "give -target-tmp-dir a folder there that has "
						    "2 MB free, and lets programs run");
		TRY(err);
	}
	if (hello.type == WIRE_HELLO && strcmp(wire_text_of(&hello), KELVIN_VERSION) == 0)
		return NULL;
	return error_with_hint(error_new("the agent for %s is from another Kelvin", b->machine),
			       "run 'make install' again");
}

struct error *bootstrap_run(struct bootstrap *b, const struct inheritance *inheritance)
{
	if (b->tmp_dir && strchr(b->tmp_dir, '\n'))
		return error_with_hint(error_usage("-target-tmp-dir has a line break in it"),
				       "name another folder");
	TRY(ssh_start(b->ssh, LOGIN_COMMAND, inheritance));
	scoped_free char *system = NULL;
	TRY(wait_for_line(b, GREETING, "cannot connect to", &system));
	ssh_has_logged_in(b->ssh);
	scoped(buffer) struct buffer agent = {0};
	TRY(choose_agent(b, system, &agent));
	TRY(make_folder(b, agent.size));
	buffer_append(byte_queue_back(&b->ssh->wire.outbox), agent.data, agent.size);
	return wait_for_hello(b);
}

void bootstrap_send_libraries(const struct bootstrap *b, const bool analyses[COLLECTED_ANALYSES])
{
	for_each_analysis(analysis) {
		const struct target_library *library = library_of(analysis);
		if (!analyses[analysis] || !library)
			continue;
		scoped(buffer) struct buffer contents = {0};
		scoped_free char *folder = xasprintf("src/%s", library->build_folder);
		if (read_own_file(b->machine, folder, library->name, &contents))
			wire_send(&b->ssh->wire,
				  (struct wire_frame){WIRE_LIBRARY, (uint16_t)analysis,
						      .payload = {contents.data, contents.size}});
	}
}
