// Takes a sample at each signal of a thread's timer.
#pragma once

#include <signal.h>
#include <stdbool.h>

// Installs the handler, unless it is there. libc puts its own in place when it first needs the
// signal, so call this again after that; libc's then gets every signal but the timers'.
bool handler_install(void);
// Has the signal ignored from now on, whoever sends it.
void handler_remove(void);
// What a timer of the calling thread must send. Its samples count the CPU time from now on.
struct sigevent handler_expect_timer(void);
// Once the calling thread's timer is gone.
void handler_end_thread(void);
// Whether any thread has sent a sample since the last call.
bool handler_has_sent(void);
