// The running kernel's symbols. Reading them takes a tenth of a second, so a thread does it while
// the target runs. Addresses change with every boot, so the names go into the trace.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct kernel_symbol {
	uint64_t start, size;
	const char *name;
	const char *module; // "vmlinux" for the kernel proper
};

struct kernel_symbols;

#define RUNNING_KERNEL_SYMBOLS "/proc/kallsyms"

// From that file, or a copy of it.
struct kernel_symbols *kernel_symbols_load(const char *path);
void kernel_symbols_free(struct kernel_symbols *symbols);

bool kernel_symbols_ready(const struct kernel_symbols *symbols);
// These wait until they are ready. There are none if the kernel hides its addresses.
uint64_t kernel_symbols_count(struct kernel_symbols *symbols);
// Of code in the kernel proper; 0 if there is none of that name.
uint64_t kernel_symbols_address(struct kernel_symbols *symbols, const char *name);
bool kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address,
			 struct kernel_symbol *symbol);
