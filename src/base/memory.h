#pragma once

#include <stdint.h>
#include <sys/types.h>

// Copies from a thread's memory, the caller's included, up to the first page that cannot be read.
// Returns how many bytes.
size_t read_memory_of(pid_t tid, uint64_t address, void *into, size_t size);
