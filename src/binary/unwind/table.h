// One module's unwind rules, compiled from .eh_frame, Go's table or .debug_frame into compact rows,
// a function at a time.
#pragma once

#include "base/intern.h"
#include "binary/elf/debug_frame.h"
#include "binary/elf/go_table.h"
#include "binary/unwind/cfi.h"

enum row_kind {
	ROW_NONE,     // no rule covers the address
	ROW_ROOT,     // there is no caller
	ROW_SIMPLE,   // nearly all: see the row's fields
	ROW_GENERAL,  // needs the full rules
	ROW_SIGNAL,   // as general, and the caller was interrupted rather than calling
	ROW_INJECTED, // the same, in a function that makes real calls: see go_rows.c
	ROW_SWITCH,   // it may have left its caller's stack: only the frame pointer can lead back
};

struct unwind_row {
	union {
		int32_t cfa_offset;
		uint32_t rules; // of a general row, or one that interrupts: see unwind_table_rules
	};
	uint8_t kind;
	uint8_t cfa_register;
	// Where each tracked register is saved, in words from the CFA; 0 if it is unchanged,
	// which for the return address means that it is still in the link register.
	int8_t slots[UNWIND_TRACKED];
	int8_t lowest_slot; // 0 if any lies above the CFA, or the return address has none
	// Its function delivers exceptions: it writes the handler's registers over its caller's.
	bool rewrites_frame;
};

static inline bool row_interrupts(const struct unwind_row *row)
{
	return row->kind == ROW_SIGNAL || row->kind == ROW_INJECTED;
}

// A function; or, where no function covers an address, the gap between two.
struct function_range {
	uint64_t start, end;
	bool has_rules;
};

struct placed_row {
	uint32_t offset; // from the function's start
	struct unwind_row row;
};

struct compiled_function {
	uint64_t start, end;
	uint32_t first_row, row_count;
};

struct unwind_table {
	const struct unwind_arch *arch;
	struct eh_frame frames;
	struct go_table go;
	struct debug_frame debug; // read once an address has no other rule
	bool has_read_debug;
	// Its owner may know a better way to that than the image's plain section.
	void (*read_debug)(void *owner, struct buffer *section);
	void *owner;
	struct map function_by_entry, function_by_go_index, function_by_debug_entry;
	VEC(struct compiled_function) functions;
	VEC(struct placed_row) rows;
	struct intern_pool general_rules, expressions;
	// Answers kept by binary/unwind/calls.c.
	struct map call_by_return, reach_by_pair, jump_by_pair;
	struct derived_rows *derived; // see derived.h; NULL until one is needed
};

// The image must outlive the table.
void unwind_table_init(struct unwind_table *table, const struct unwind_arch *arch,
		       const struct elf_image *image);
void unwind_table_deinit(struct unwind_table *table);

// The row at an address of the ELF file, and the range around it.
struct unwind_row unwind_table_find(struct unwind_table *table, uint64_t address,
				    struct function_range *range);
const struct cfi_rules *unwind_table_rules(const struct unwind_table *table,
					   const struct unwind_row *row);
// Makes a row of rules from elsewhere. The rule of `return_register` gives the caller's pc.
struct unwind_row unwind_table_compile(struct unwind_table *table, const struct cfi_rules *rules,
				       uint64_t return_register, bool is_signal_frame);
