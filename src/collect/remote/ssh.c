#include "collect/remote/ssh.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define END_POLL_NS (2 * NS_PER_MS)

enum { MOST_LINE_BYTES = 1000, EXIT_NOT_RUN = 127 };

struct pipes {
	int ends[3][2];
};

static void pipes_deinit(struct pipes *pipes)
{
	for (size_t i = 0; i < 3; i++) {
		close_fd(&pipes->ends[i][0]);
		close_fd(&pipes->ends[i][1]);
	}
}

static void __attribute__((noreturn))
become_ssh(const char *const *words, const struct pipes *pipes,
	   const struct inheritance *inheritance)
{
	// It stays in the terminal's foreground, to ask for passwords, but must outlast the signals
	// that stop a collection.
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signals_restore(inheritance);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (int fd = 0; fd < 3; fd++)
		dup2(pipes->ends[fd][fd != STDIN_FILENO], fd);
	execvp(words[0], (char *const *)words);
	dprintf(STDERR_FILENO, "cannot run ssh: %s\n", strerror(errno));
	_exit(EXIT_NOT_RUN);
}

struct error *ssh_start(struct ssh *ssh, const char *command, const struct inheritance *inheritance)
{
	scoped_vec VEC(const char *) words = {0};
	vec_push(&words, "ssh");
	// A terminal would mangle the frames, and ssh refuses a command beside a configured one.
	vec_push(&words, "-T");
	vec_push(&words, "-oRemoteCommand=none");
	// It may use a shared connection, but other sessions must not come to depend on it.
	vec_push(&words, "-oControlMaster=no");
	if (ssh->address->port) {
		vec_push(&words, "-p");
		vec_push(&words, ssh->address->port);
	}
	vec_push(&words, "--");
	vec_push(&words, ssh->address->destination);
	vec_push(&words, command);
	vec_push(&words, NULL);

	ssh->terminal_fd = open("/dev/tty", O_RDONLY | O_CLOEXEC);
	if (ssh->terminal_fd >= 0 && tcgetattr(ssh->terminal_fd, &ssh->terminal_modes))
		close_fd(&ssh->terminal_fd);
	scoped(pipes) struct pipes pipes = {{{-1, -1}, {-1, -1}, {-1, -1}}};
	for (size_t i = 0; i < 3; i++) {
		if (pipe2(pipes.ends[i], O_CLOEXEC))
			return error_with_hint(error_from_errno(errno, "cannot start ssh"),
					       "raise 'ulimit -n'");
	}
	pid_t pid = fork();
	if (pid == 0)
		become_ssh(words.items, &pipes, inheritance);
	if (pid < 0)
		return error_with_hint(error_from_errno(errno, "cannot start ssh"),
				       "raise 'ulimit -u'");
	ssh->pid = pid;
	wire_open(&ssh->wire, take_fd(&pipes.ends[STDOUT_FILENO][0]),
		  take_fd(&pipes.ends[STDIN_FILENO][1]));
	ssh->stderr_fd = take_fd(&pipes.ends[STDERR_FILENO][0]);
	fcntl(ssh->stderr_fd, F_SETFL, O_NONBLOCK);
	return NULL;
}

void ssh_deinit(struct ssh *ssh)
{
	ssh_end(ssh, 0);
	wire_deinit(&ssh->wire);
	close_fd(&ssh->stderr_fd);
	close_fd(&ssh->terminal_fd);
	buffer_deinit(&ssh->line);
	free(take_pointer(&ssh->last_line));
}

void ssh_add_fds(const struct ssh *ssh, struct poll_set *set)
{
	wire_add_fds(&ssh->wire, set);
	vec_push(set, (struct pollfd){ssh->stderr_fd, POLLIN});
}

static void pass_on_line(struct ssh *ssh)
{
	if (!ssh->line.size)
		return;
	free(ssh->last_line);
	ssh->last_line = xstrdup(buffer_text(&ssh->line));
	ssh->line.size = 0;
	bool is_signed = starts_with(ssh->last_line, "ssh: ");
	tell(ssh->listener, MESSAGE_INFO, "%s%s", is_signed ? "" : "ssh: ", ssh->last_line);
}

static void read_stderr(struct ssh *ssh)
{
	char text[1 << 16];
	ssize_t got = ssh->stderr_fd < 0 ? -1 : read(ssh->stderr_fd, text, sizeof(text));
	for (ssize_t i = 0; i < got; i++) {
		if (text[i] == '\n' || text[i] == '\r')
			pass_on_line(ssh);
		else if (ssh->line.size < MOST_LINE_BYTES)
			buffer_append(&ssh->line, &text[i], 1);
	}
	if (!got) {
		pass_on_line(ssh);
		close_fd(&ssh->stderr_fd);
	}
}

void ssh_work(struct ssh *ssh)
{
	wire_transfer(&ssh->wire);
	read_stderr(ssh);
}

void ssh_has_logged_in(struct ssh *ssh)
{
	close_fd(&ssh->terminal_fd);
	// What was said so far, as a banner, explains no later failure.
	free(take_pointer(&ssh->last_line));
}

// Meanwhile it drains the wire, so that ssh cannot block on it.
static bool ends_within(struct ssh *ssh, int64_t patience_ns)
{
	for (int64_t end_ns = monotonic_ns() + patience_ns;; sleep_ns(END_POLL_NS)) {
		bool has_ended = waitpid(ssh->pid, &ssh->status, WNOHANG) != 0;
		ssh_work(ssh);
		byte_queue_take(&ssh->wire.inbox, byte_queue_front(&ssh->wire.inbox).size);
		if (has_ended || monotonic_ns() >= end_ns)
			return has_ended;
	}
}

void ssh_end(struct ssh *ssh, int64_t patience_ns)
{
	close_fd(&ssh->wire.out);
	if (ssh->pid && !ends_within(ssh, patience_ns)) {
		kill(ssh->pid, SIGKILL);
		waitpid(ssh->pid, &ssh->status, 0);
		if (ssh->terminal_fd >= 0 && tcgetpgrp(ssh->terminal_fd) == getpgrp())
			tcsetattr(ssh->terminal_fd, TCSANOW, &ssh->terminal_modes);
	}
	ssh->pid = 0;
}

struct error *ssh_explain_end(struct ssh *ssh, const char *what)
{
	ssh_end(ssh, NS_PER_SECOND);
	bool has_exited = WIFEXITED(ssh->status);
	scoped_free char *how = has_exited ? xasprintf("exit code %d", WEXITSTATUS(ssh->status))
					   : xasprintf("signal %d", WTERMSIG(ssh->status));
	const struct remote_address *address = ssh->address;
	struct error *err =
		ssh->last_line
			? error_new("%s %s: %s", what, address->destination, ssh->last_line)
			: error_new("%s %s: ssh ended with %s", what, address->destination, how);
	if (has_exited && WEXITSTATUS(ssh->status) == EXIT_NOT_RUN && ssh->last_line &&
	    strstr(ssh->last_line, "cannot run ssh"))
		return error_with_hint(err, "install OpenSSH's client (openssh-client on Debian)");
	scoped_free char *quoted = shell_quote(address->destination);
	return error_with_hint(err,
			       "make 'ssh %s%s%s%s sh -c true' work; keys, users and jump hosts go "
			       "into ~/.ssh/config",
			       address->port ? "-p " : "", address->port ? address->port : "",
			       address->port ? " " : "", quoted);
}
