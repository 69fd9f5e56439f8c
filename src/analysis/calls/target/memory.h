// Memory for code and counters.
#pragma once

#include "base/address_range.h"

#include <stddef.h>
#include <sys/mman.h>

// NULL if it fails.
uint8_t *memory_map(void *address, size_t size, int protection, int flags, int fd);
void memory_unmap(const void *address, size_t size);
// Of all the pages that the range touches.
bool memory_protect(struct address_range range, int protection);
// Inaccessible pages from which a 32-bit distance reaches the whole range; NULL if none are free.
uint8_t *memory_reserve_near(struct address_range range, size_t size);
// A sparse file that can be sealed, or -1.
int memory_file(const char *name, size_t size);
void memory_file_close(const int *fd);
#define scoped_memory_file __attribute__((cleanup(memory_file_close)))

// Writes five bytes of code. It calls nothing, as the callee might be half patched.
static inline void write_jump(volatile uint8_t *at, uint8_t opcode, const uint8_t *target)
{
	uint32_t distance = (uint32_t)((uintptr_t)target - (uintptr_t)at - 1 - sizeof(distance));
	at[0] = opcode;
	for (size_t i = 0; i < sizeof(distance); i++)
		at[1 + i] = (uint8_t)(distance >> 8 * i);
}
