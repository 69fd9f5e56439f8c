// Divides code that has neither symbols nor unwind entries into its likely functions.
#pragma once

#include "base/address_range.h"
#include "base/vec.h"
#include "binary/isa/isa.h"

typedef VEC(struct address_range) piece_list;

// Appends them in order. In doubt, one function becomes several pieces rather than several one.
void pieces_find(const struct isa *isa, uint64_t address, struct bytes code, piece_list *pieces);
