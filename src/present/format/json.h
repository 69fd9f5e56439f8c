#pragma once

#include "query/value.h"

#include <jansson.h>

// As -format json spells it: without a unit, and times in seconds.
json_t *json_of_value(struct value value);
