// One cell of an answer, before a format spells it.
#pragma once

#include "store/result/stream.h"

enum value_type {
	VALUE_IS_UNKNOWN,
	VALUE_IS_TEXT,
	VALUE_IS_ADDRESS,
	VALUE_IS_COUNT,
	VALUE_IS_NS,
	VALUE_IS_LENGTH_NS, // the same to scripts; people get it in a unit that suits it
	VALUE_IS_PERCENT,
	VALUE_IS_RATIO,
	VALUE_IS_CHANGE, // of a count: whole, but signed
	VALUE_IS_BYTES,	 // whole, and may be a change
};

// Zero is unknown.
struct value {
	enum value_type type;
	char mark; // stands before it in text, unless it is 0
	union {
		const char *text; // not owned, and not safe to show
		uint64_t whole;
		double real; // of the last six types
	};
};

// NULL and "" are unknown.
static inline struct value text_value(const char *text)
{
	return text && *text ? (struct value){VALUE_IS_TEXT, .text = text} : (struct value){0};
}

// 0 is unknown.
static inline struct value address_value(uint64_t address)
{
	return (struct value){address ? VALUE_IS_ADDRESS : VALUE_IS_UNKNOWN, .whole = address};
}

static inline struct value count_value(uint64_t count)
{
	return (struct value){VALUE_IS_COUNT, .whole = count};
}

static inline struct value ns_value(double ns)
{
	return (struct value){VALUE_IS_NS, .real = ns};
}

static inline struct value length_value(double ns)
{
	return (struct value){VALUE_IS_LENGTH_NS, .real = ns};
}

static inline struct value ratio_value(double ratio)
{
	return (struct value){VALUE_IS_RATIO, .real = ratio};
}

static inline struct value change_in(enum unit unit, double change)
{
	static const enum value_type types[UNITS] = {[UNIT_NANOSECONDS] = VALUE_IS_NS,
						     [UNIT_OCCURRENCES] = VALUE_IS_CHANGE,
						     [UNIT_BYTES] = VALUE_IS_BYTES};
	return (struct value){types[unit], .real = change};
}

static inline struct value value_in(enum unit unit, uint64_t amount)
{
	return unit == UNIT_OCCURRENCES ? count_value(amount) : change_in(unit, (double)amount);
}

static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

// A share of nothing is unknown.
static inline struct value percent_value(uint64_t part, uint64_t whole)
{
	return (struct value){whole ? VALUE_IS_PERCENT : VALUE_IS_UNKNOWN,
			      .real = percent_of(part, whole)};
}

// As for qsort. Unknown values come first.
int value_compare(struct value a, struct value b);
// Spells it as scripts read it: seconds and other fractions with six decimals, and no unit.
void value_append(struct buffer *out, struct value value);
