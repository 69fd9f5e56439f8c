// The text of a formula, bound to the events of one result.
#pragma once

#include "analysis/events/present/event_spelling.h"

// The events that formulas may use. Zero is empty.
struct operands {
	const char *model; // or NULL
	// One for each event of the profile; `bare` is NULL if it may not be used.
	VEC(struct event_spelling) spellings;
};

void operands_deinit(struct operands *operands);

enum step_type { STEP_NUMBER, STEP_EVENT, STEP_CPU_SECONDS, STEP_OPERATOR };

struct step {
	enum step_type type;
	union {
		double number;
		uint32_t event;
		char symbol;
	};
};

// In postfix order. Zero is empty.
struct expression {
	VEC(struct step) steps;
};

void expression_deinit(struct expression *expression);

// False, and the expression empty, unless all its events are there and saw the same code: cycles
// of user code are never divided by the instructions of the kernel.
bool expression_compile(const char *text, const struct operands *operands,
			struct expression *expression);
// Not finite after a division by 0.
double expression_value(const struct expression *expression, const double *counts,
			double cpu_seconds);
