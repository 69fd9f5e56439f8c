// The DWARF expressions found in call frame information: PLT stubs, signal frames, realigned
// stacks.
#pragma once

#include "binary/unwind/arch.h"
#include "binary/unwind/memory.h"

enum evaluation { EVALUATED, EVALUATION_LACKS_MEMORY, EVALUATION_FAILED };

// `pushed`, unless NULL, starts on the stack.
enum evaluation expression_evaluate(struct bytes expression, int64_t word_bytes,
				    const struct unwind_regs *regs,
				    const struct stack_memory *memory, const uint64_t *pushed,
				    uint64_t *result);
