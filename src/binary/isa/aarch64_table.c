// Recognizes, backwards from a computed jump, what compilers make of a switch or a computed goto:
//
//	ldrb w1, [TABLE, INDEX]			ldr x1, [TABLE, INDEX, lsl #3]
//	add x1, BASE, w1, sxtb #2		br x1
//	br x1
#include "binary/isa/aarch64.h"
#include "binary/isa/listing.h"

enum { MOST_STEPS_TO_CHECK = 12, MOST_ADDITIONS = 4, FIRST_PRESERVED = 19 };
enum { CONDITION_LO = 3, CONDITION_LS = 9 };

// A point on the trail, and the instruction there.
struct a64_point {
	const struct trail *trail;
	uint32_t at, word;
	const struct instruction *instruction;
};

static bool move_to(struct a64_point *cursor, uint32_t at)
{
	struct listing *listing = cursor->trail->listing;
	if (at == NO_INSTRUCTION || !budget_spend(&listing->budget, 1))
		return false;
	cursor->at = at;
	cursor->instruction = &listing->instructions.items[at];
	const struct code_image *image = listing->image;
	struct bytes code = image->bytes_at(image->binary, cursor->instruction->address);
	struct reader in = reader_of(code.data, code.size);
	cursor->word = reader_le32(&in);
	return true;
}

static bool step_back(struct a64_point *cursor)
{
	return move_to(cursor, cursor->trail->came_from[cursor->at]);
}

static bool writes(const struct a64_point *cursor, unsigned number)
{
	uint32_t word = cursor->word;
	if (instruction_is_call(cursor->instruction))
		return number < FIRST_PRESERVED;
	if ((word & 0x3e400000) == 0x28400000) // LDP
		return a64_rd(word) == number || a64_bits(word, 14, 10) == number;
	bool loads = (word & 0x3e000000) == 0x38000000 && a64_bits(word, 23, 22);
	bool computes = (word & 0x1c000000) == 0x10000000 ||
			((word & 0x0e000000) == 0x0a000000 &&
			 (word & 0x1fe00000) != 0x1a400000); // CCMP has no result
	return (loads || computes) && a64_rd(word) == number;
}

// Moves to the instruction that gave the register its value, past any copies.
static bool find_writer(struct a64_point *cursor, unsigned number)
{
	while (step_back(cursor)) {
		if (!writes(cursor, number))
			continue;
		if ((cursor->word & 0xffe0ffe0) != 0xaa0003e0) // MOV
			return true;
		number = a64_rm(cursor->word);
	}
	return false;
}

// The address that a register holds; 0 if it is no constant.
static uint64_t address_in(struct a64_point cursor, unsigned number)
{
	uint64_t added = 0;
	for (int i = 0; i < MOST_ADDITIONS && find_writer(&cursor, number); i++) {
		if (a64_makes_address(cursor.word))
			return a64_made_address(cursor.word, cursor.instruction->address) + added;
		if ((cursor.word & 0xff800000) != 0x91000000) // ADD of a constant
			break;
		added += a64_added_constant(cursor.word);
		number = a64_rn(cursor.word);
	}
	return 0;
}

// The number of cases, from the range check that comes shortly before the jump; or 0.
static uint32_t checked_count(struct a64_point cursor)
{
	int slack = -1;
	for (uint32_t steps = 0, after = cursor.at;
	     steps < MOST_STEPS_TO_CHECK && step_back(&cursor); steps++, after = cursor.at) {
		uint32_t word = cursor.word;
		if (slack >= 0 && (word & 0x7f800000) == 0x71000000) // CMP or SUBS of a constant
			return a64_added_constant(word) + (uint32_t)slack;
		if (cursor.instruction->flow == FLOW_NEXT) {
			// Some other addition or comparison made the flags.
			if (slack >= 0 &&
			    ((word & 0x3f000000) == 0x31000000 ||
			     (word & 0x2e000000) == 0x2a000000) &&
			    cursor.instruction->operation != OPERATION_COPY)
				return 0;
			continue;
		}
		// The lowest bit of a condition inverts it.
		unsigned holds = a64_bits(word, 3, 0) ^ (after == cursor.at + 1);
		if (slack >= 0 || word >> 24 != 0x54 ||
		    (holds != CONDITION_LS && holds != CONDITION_LO))
			return 0;
		slack = holds == CONDITION_LS;
	}
	return 0;
}

static bool read_load(struct a64_point load, struct jump_table *table)
{
	if ((load.word & 0x3f200c00) != 0x38200800) // with an index register
		return false;
	table->address = address_in(load, a64_rn(load.word));
	table->entry_bytes = (uint8_t)(1 << (load.word >> 30));
	table->is_unsigned &= !a64_bits(load.word, 23, 23);
	return table->address;
}

bool aarch64_find_table(const struct trail *trail, uint32_t jump, struct jump_table *table)
{
	struct a64_point cursor = {trail};
	if (!move_to(&cursor, jump))
		return false;
	*table = (struct jump_table){.count = checked_count(cursor), .is_unsigned = true};
	if (!find_writer(&cursor, a64_rn(cursor.word)))
		return false;
	uint32_t sum = cursor.word;
	if (sum >> 24 != 0x8b) // ADD of two registers
		return read_load(cursor, table) && table->entry_bytes == sizeof(uint64_t);
	bool extends = a64_bits(sum, 21, 21);
	table->shift = (uint8_t)a64_bits(sum, extends ? 12 : 15, 10);
	table->is_unsigned = !extends || !a64_bits(sum, 15, 15);
	table->base = address_in(cursor, a64_rn(sum));
	// Nearly any byte makes a likely entry, so nothing but a check shows where a table ends.
	return table->base && table->count && find_writer(&cursor, a64_rm(sum)) &&
	       read_load(cursor, table);
}
