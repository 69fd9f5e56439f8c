// Reads the thread's status in /proc, with no system call that the loader does not make too.
#pragma once

// The number in the line of that name; -1 if there is no such line, or no /proc.
long status_number(const char *name);
