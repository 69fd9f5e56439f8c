#include "binary/symbols/routine.h"

void routine_deinit(struct routine *routine)
{
	vec_deinit(&routine->ranges);
	vec_deinit(&routine->calls);
	vec_deinit(&routine->spans);
	vec_deinit(&routine->lines);
}

uint32_t routine_call_at(const struct routine *routine, uint64_t address)
{
	size_t before = vec_count_at_most(&routine->spans, address, address);
	return before ? routine->spans.items[before - 1].call : 0;
}

const struct routine_line *routine_line_at(const struct routine *routine, uint64_t address)
{
	static const struct routine_line unknown = {.file = ""};
	size_t before = vec_count_at_most(&routine->lines, address, address);
	return before ? &routine->lines.items[before - 1] : &unknown;
}
