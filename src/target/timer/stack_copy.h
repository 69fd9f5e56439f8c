// Copies the calling thread's stack without ever faulting, wherever the stack pointer may be.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Call it at the start of a thread, with no more than libc's frames above.
void stack_copy_find_top(void);
// Returns how many bytes it copied.
size_t stack_copy(void *into, uint64_t sp, size_t most_bytes);
