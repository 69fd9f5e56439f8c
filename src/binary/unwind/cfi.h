// Runs the call frame instructions of one function (DWARF 5, section 6.4).
#pragma once

#include "binary/elf/eh_frame.h"
#include "binary/unwind/arch.h"

enum rule_kind {
	RULE_SAME,
	RULE_UNDEFINED,
	RULE_AT_OFFSET, // saved at the frame's address (the CFA) plus `offset`
	RULE_IS_OFFSET,
	RULE_REGISTER, // is register `source` plus `offset`
	RULE_AT_EXPRESSION,
	RULE_IS_EXPRESSION,
};

struct cfi_rule {
	enum rule_kind kind;
	uint32_t source;
	int64_t offset;
	struct bytes expression;
};

// How to find the caller's registers. The CFA's rule is a register or an expression.
struct cfi_rules {
	struct cfi_rule cfa;
	struct cfi_rule registers[UNWIND_REGISTERS];
};

// The rules hold from the address until the next row. Their expressions point into the FDE.
typedef void cfi_row_visitor(void *context, uint64_t address, const struct cfi_rules *rules);

// Visits the rows in order. False if the instructions are malformed.
bool cfi_run(const struct fde *fde, cfi_row_visitor *visit, void *context);
