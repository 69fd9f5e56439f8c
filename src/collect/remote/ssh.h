// The user's ssh, as a child whose standard input and output are the wire.
#pragma once

#include "collect/os/signals.h"
#include "collect/remote/address.h"
#include "collect/remote/wire.h"

#include <termios.h>

struct ssh {
	const struct remote_address *address;
	const struct listener *listener;
	pid_t pid; // 0 once it is reaped
	int status;
	struct wire wire;
	int stderr_fd;
	struct buffer line;
	char *last_line; // of its standard error, or NULL
	// It may have to be killed while it asks for a password, with the echo off.
	int terminal_fd;
	struct termios terminal_modes;
};

#define SSH_INIT ((struct ssh){.wire = WIRE_INIT, .stderr_fd = -1, .terminal_fd = -1})
struct error *ssh_start(struct ssh *ssh, const char *command,
			const struct inheritance *inheritance);
void ssh_deinit(struct ssh *ssh);

void ssh_add_fds(const struct ssh *ssh, struct poll_set *set);
// Moves the wire's bytes, and passes on what ssh says.
void ssh_work(struct ssh *ssh);
// No more questions will be asked on the terminal.
void ssh_has_logged_in(struct ssh *ssh);
// Closes its input, and kills it if it has not ended after `patience_ns`.
void ssh_end(struct ssh *ssh, int64_t patience_ns);

// Ends it, and gives the error "WHAT HOST: what ssh said last".
struct error *ssh_explain_end(struct ssh *ssh, const char *what);
