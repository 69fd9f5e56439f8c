// The collector reads its signals from a descriptor, and is not ended by a write that fails.
#pragma once

#include "base/error.h"

#include <signal.h>

// What Kelvin has changed in itself, and the program must get as Kelvin got it.
struct inheritance {
	sigset_t blocked;
	struct sigaction on_child;
};

// The descriptor also becomes readable when a child exits or stops. Where stopping would end a
// program, an interrupt that is ignored stays so, as it is for the program.
struct error *signals_take(bool has_program, struct inheritance *inheritance, int *fd);
// For a child, before it executes the program.
void signals_restore(const struct inheritance *inheritance);

// A signal that asks Kelvin to stop, or 0. If a terminal sent it, the program got it too.
int signals_read(int fd, bool *from_terminal);
// Lets further interrupts end Kelvin in the usual way.
void signals_release(int fd);
