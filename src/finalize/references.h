// Finds the instructions of a function that lead to other code, so that assembly can name it.
#pragma once

#include "binary/symbols/binary.h"

struct code_reference {
	uint64_t address; // of the instruction
	uint64_t target;  // code, or a slot that holds the address of code
	bool is_transfer; // it goes there, and does not just take the address
};

typedef VEC(struct code_reference) code_reference_list;

// Fills the empty list, range after range. Several threads may call it at once.
void find_references(const struct binary *binary, const struct routine *routine,
		     code_reference_list *out);
