// Gives up Kelvin's copies of the descriptors that the program has inherited. While Kelvin held
// them, the program's close would bring no reader its end of file, and free no lock.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// Standard error stays, for the messages. Unless it is kept, Kelvin's standard output leads there
// from now on, and so nothing of Kelvin's can get among the program's data.
void descriptors_leave_streams(bool keeps_stdout);
// Those, and all others that an exec passes on. Kelvin opens none of its own that way.
void descriptors_leave_all(bool keeps_stdout);

// Whether standard error is the pipe or socket that standard output is, as after `2>&1 |`.
bool descriptors_are_merged(void);
// Whether a process waits with both closed. One that is exiting has often closed them too.
bool descriptors_were_closed_by(pid_t pid);
// Nothing of Kelvin's is heard after this.
void descriptors_leave_stderr(void);
