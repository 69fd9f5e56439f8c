// What the study of a function needs from the file around it.
#pragma once

#include "base/address_range.h"
#include "base/macros.h"
#include "binary/isa/backend.h"

struct binary;

struct code_image {
	const struct isa *isa;
	const struct binary *binary; // only handed to the functions below
	// From an address to the end of its segment; empty if there is none.
	struct bytes (*bytes_at)(const struct binary *, uint64_t address);
	// The pointer stored at an address once the file is relocated, or 0.
	uint64_t (*pointer_at)(const struct binary *, uint64_t address);
	// The mangled name of the function at an address, or behind a stub or slot there; or NULL.
	const char *(*callee_name)(const struct binary *, uint64_t address);
	bool (*function_bounds)(const struct binary *, uint64_t address, struct address_range *);
};

// Decodes a range from its start: while (sweep_next(&sweep, &instruction)).
struct linear_sweep {
	const struct isa *isa;
	uint64_t address;
	struct bytes left;
};

static inline struct linear_sweep sweep_of(const struct code_image *image,
					   struct address_range range)
{
	struct bytes code = image->bytes_at(image->binary, range.start);
	uint64_t size = range.end > range.start ? range.end - range.start : 0;
	return (struct linear_sweep){image->isa, range.start, {code.data, MIN(code.size, size)}};
}

static inline bool sweep_next(struct linear_sweep *sweep, struct instruction *instruction)
{
	if (!sweep->left.size)
		return false;
	sweep->isa->decode(sweep->address, sweep->left, instruction);
	sweep->address += instruction->size;
	sweep->left.data += instruction->size;
	sweep->left.size -= instruction->size;
	return true;
}

// Work whose amount a crafted file could choose is paid for from a budget. When that runs out, the
// flow graph lacks edges that it would otherwise have.
static inline bool budget_spend(size_t *budget, size_t cost)
{
	bool enough = *budget >= cost;
	*budget = enough ? *budget - cost : 0;
	return enough;
}
