// Lets the program's own unwinder pass through a trampoline that a signal has interrupted.
//
// libgcc asks _dl_find_object for the unwind tables of an address. For a trampoline this library
// answers with one rule, which leads to the same instruction in the module.
#pragma once

// Before any trampoline runs.
void unwinding_prepare(void);
