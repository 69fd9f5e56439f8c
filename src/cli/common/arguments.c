#include "cli/common/arguments.h"

#include <assert.h>
#include <math.h>

void arguments_deinit(struct arguments *arguments)
{
	for (size_t i = 0; arguments->values && i < option_count; i++)
		vec_deinit(&arguments->values[i].texts);
	free(arguments->values);
	intern_pool_deinit(&arguments->strings);
}

bool argument_given(const struct arguments *arguments, enum option_id id)
{
	return arguments->values[id].texts.count;
}

bool argument_precedes(const struct arguments *arguments, enum option_id first,
		       enum option_id second)
{
	return arguments->values[first].position < arguments->values[second].position;
}

const char *argument_text(const struct arguments *arguments, enum option_id id)
{
	return argument_given(arguments, id) ? vec_last(&arguments->values[id].texts) : NULL;
}

struct words argument_list(const struct arguments *arguments, enum option_id id)
{
	return arguments->values[id].texts;
}

bool argument_flag(const struct arguments *arguments, enum option_id id)
{
	if (!argument_given(arguments, id))
		return option_table[id].on_by_default;
	return argument_integer(arguments, id);
}

double argument_number(const struct arguments *arguments, enum option_id id)
{
	return arguments->values[id].number;
}

int argument_integer(const struct arguments *arguments, enum option_id id)
{
	return (int)argument_number(arguments, id);
}

int64_t argument_scaled(const struct arguments *arguments, enum option_id id, int64_t unit)
{
	return llround(argument_number(arguments, id) * (double)unit);
}

int argument_choice(const struct arguments *arguments, enum option_id id)
{
	assert(option_table[id].kind == VALUE_CHOICE);
	return argument_integer(arguments, id);
}
