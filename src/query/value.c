#include "query/value.h"

#include "base/clock.h"
#include "base/macros.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

int value_compare(struct value a, struct value b)
{
	if (a.type != b.type || a.type == VALUE_IS_UNKNOWN)
		return COMPARE(a.type, b.type);
	if (a.type == VALUE_IS_TEXT)
		return strcmp(a.text, b.text);
	if (a.type == VALUE_IS_ADDRESS || a.type == VALUE_IS_COUNT)
		return COMPARE(a.whole, b.whole);
	return COMPARE(a.real, b.real);
}

void value_append(struct buffer *out, struct value value)
{
	switch (value.type) {
	case VALUE_IS_UNKNOWN:
		break;
	case VALUE_IS_TEXT:
		buffer_append(out, value.text, strlen(value.text));
		break;
	case VALUE_IS_ADDRESS:
		buffer_printf(out, "0x%" PRIx64, value.whole);
		break;
	case VALUE_IS_COUNT:
		buffer_printf(out, "%" PRIu64, value.whole);
		break;
	case VALUE_IS_NS:
	case VALUE_IS_LENGTH_NS:
		// Adding zero turns -0 into 0.
		buffer_printf(out, "%.6f", round(value.real / NS_PER_US) / 1e6 + 0.0);
		break;
	case VALUE_IS_CHANGE:
	case VALUE_IS_BYTES:
		buffer_printf(out, "%.0f", value.real);
		break;
	case VALUE_IS_PERCENT:
	case VALUE_IS_RATIO:
		buffer_printf(out, "%.6f", value.real);
		break;
	}
}
