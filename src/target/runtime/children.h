// Every preloaded library sees the program start others through libc.
#pragma once

// A library may define this. It is called with an open program that is about to start, and will
// not have the libraries or cannot reach the collector. The caller may be a child of vfork.
void note_unfollowed_program(int fd) __attribute__((weak, visibility("hidden")));
