#include "cli/gui_browser.h"

#include "base/cleanup.h"
#include "cli/common/messages.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>

void suggest_tunnel(const struct http_server *server)
{
	char host[256] = "";
	gethostname(host, sizeof(host) - 1);
	say(MESSAGE_INFO, "From another machine, run 'ssh -N -L %u:127.0.0.1:%u %s' there first.",
	    http_port(server), http_port(server), host);
}

pid_t open_browser(const struct http_server *server)
{
	const char *chosen = getenv("BROWSER");
	chosen = chosen && *chosen ? chosen : NULL;
	if (!chosen && !getenv("DISPLAY") && !getenv("WAYLAND_DISPLAY")) {
		say(MESSAGE_INFO, "There is no display, so open the address yourself.");
		suggest_tunnel(server);
		return 0;
	}
	scoped_free char *address = http_single_use_address(server);
	char *argv[] = {(char *)(chosen ?: "xdg-open"), address, NULL};
	posix_spawnattr_t attributes;
	posix_spawn_file_actions_t actions;
	sigset_t none;
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
	pid_t pid;
	int errnum = posix_spawnp(&pid, argv[0], &actions, &attributes, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (errnum)
		messages_warn(error_with_hint(error_from_errno(errnum, "cannot run %s", argv[0]),
					      "open the address yourself, or set BROWSER"));
	return errnum ? 0 : pid;
}
