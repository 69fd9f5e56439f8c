// Kelvin's entries in an environment's LD_PRELOAD. Nothing here allocates, so it suits a child of
// vfork.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// The index of the variable, if it has any of them; or -1.
ptrdiff_t preloads_find(char *const *environment);
// Whether a program could open them, with this process's root folder and real user.
bool preloads_are_readable(const char *variable);
// Copies the variable without them. False if no other is left.
bool preloads_strip(const char *variable, char *into);
