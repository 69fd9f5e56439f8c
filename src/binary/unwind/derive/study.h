// Shared by the files that derive rules from x86-64 instructions.
#pragma once

#include "binary/elf/slots.h"
#include "binary/unwind/derive/explorer.h"

enum { RETURN_ADDRESS_BYTES = 8, CALL_ALIGNMENT = 16, SAVED_REGISTERS = 6 };

static const uint8_t saved_registers[SAVED_REGISTERS] = {3, X86_RBP, 12, 13, 14, 15};

// What has been learnt of one module's code.
struct code_study {
	struct decoded_code code;
	struct elf_slots slots;
	struct map fate_by_callee;
	size_t callee_work; // for the present search, which starts it at 0
	bool is_piece;	    // its callees may lie outside the image
};

void code_study_deinit(struct code_study *study);

// Where a sample stopped, or where a call will return to.
struct code_place {
	uint64_t address;
	bool is_return;
};

// A value in terms of a place's registers: one of them, then for each further offset a load.
struct formula {
	uint8_t base;
	uint8_t terms; // 0 if the value is not known
	int32_t offsets[3];
};

// The caller's side of a frame, seen from one place.
struct frame_shape {
	struct formula return_slot; // the stack pointer on entry
	struct formula saved[SAVED_REGISTERS];
	enum doubt doubt;
};

// callees.c

// The call that ends at the address; a computed one, if it is neither direct nor through a slot.
struct x86_moves call_ending_at(struct code_study *study, uint64_t address);
// The slot of the GOT that a call goes through, perhaps by way of a stub; or 0.
uint64_t slot_of_call(struct code_study *study, const struct x86_moves *call);
// Takes the path past a call. False if the program cannot go that way.
bool path_pass_call(struct code_study *study, struct path *path, const struct x86_moves *call);
// Whether the stack pointer is as the ABI has it at a call (0) or a return (8), given the path's
// latest call. Assembly breaks that rule, so after a sure call the path goes on, in doubt.
bool path_check_alignment(struct path *path, int32_t remainder);

// exits.c

enum finding {
	FOUND_NOTHING,
	FOUND_SHAPE,
	FOUND_CONFLICT,
	FOUND_SWITCH, // it pushes an address and returns to that
};

// From what the code does between the place and its returns.
enum finding shape_by_exits(struct code_study *study, struct code_place place,
			    struct frame_shape *shape);

// entries.c

// From what the code does between its function's start, which is looked for, and the place.
// `expected`, unless NULL, is a return slot that must prove to be the same one.
enum finding shape_by_entry(struct code_study *study, struct code_place place,
			    const struct formula *expected, struct frame_shape *shape);
// Follows a function from its start, and gives the path as it is at the place, if one gets there.
// The explorer needs only its code set, and afterwards holds what the path refers to.
bool explore_to_place(struct code_study *study, uint64_t start, struct code_place place,
		      struct explorer *explorer, struct path *path);
// Whether the place is in the few instructions that start a thread and end it.
bool is_thread_start(struct code_study *study, struct code_place place);
