// The running kernel's symbols. Reading their list takes a twentieth of a second, so a thread does
// it while the target runs. Addresses change with every boot, so the names go into the trace.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A function is taken to reach the next symbol, within reason.
enum { KERNEL_FUNCTION_MOST_BYTES = 1 << 17 };

struct kernel_symbol {
	uint64_t start, size;
	const char *name;
	const char *module; // "vmlinux" for the kernel proper
};

struct kernel_symbols;

#define RUNNING_KERNEL_SYMBOLS "/proc/kallsyms"

// From that file, or a copy of it.
struct kernel_symbols *kernel_symbols_load(const char *path);
// Where the kernel can be asked for each address, reads no list. So they can be found, but neither
// counted nor sought by name.
struct kernel_symbols *kernel_symbols_on_demand(void);
void kernel_symbols_free(struct kernel_symbols *symbols);

bool kernel_symbols_ready(const struct kernel_symbols *symbols);
// These wait until they are ready. There are none if the kernel hides its addresses.
uint64_t kernel_symbols_count(struct kernel_symbols *symbols);
// Of code in the kernel proper; 0 if there is none of that name.
uint64_t kernel_symbols_address(struct kernel_symbols *symbols, const char *name);
bool kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address,
			 struct kernel_symbol *symbol);
