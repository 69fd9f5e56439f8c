// Gives up Kelvin's copies of the descriptors that the program has inherited. While Kelvin held
// them, the program's close would bring no reader its end of file, and free no lock.
#pragma once

#include <stdbool.h>

// Standard error stays, for the messages. Unless it is kept, Kelvin's standard output leads there
// from now on, and so nothing of Kelvin's can get among the program's data.
void descriptors_leave_streams(bool keeps_stdout);
// Those, and all others that an exec passes on. Kelvin opens none of its own that way.
void descriptors_leave_all(bool keeps_stdout);
