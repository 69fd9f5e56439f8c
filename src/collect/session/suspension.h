// Job control. The shell waits for Kelvin and not for the program, so Kelvin stops when the program
// does, and each goes on when the other is continued.
#pragma once

#include "collect/session/launch.h"

// Zero is the state at a launch.
struct suspension {
	bool defers_ctrl_z; // Kelvin ignores SIGTSTP, and leaves it to the program whether to stop
};

// For each round of a launch. If the program has stopped as a job does, this returns only once it
// or Kelvin has been continued.
void suspension_follow(struct suspension *suspension, struct launch *launch);
// Ctrl-Z stops Kelvin itself again.
void suspension_end(struct suspension *suspension);
