#include "present/serve/encode.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"

#include <math.h>

json_t *encode_text(const char *text)
{
	scoped_free char *safe = text_safe(text);
	return json_string(safe) ?: json_string("?");
}

json_t *encode_real(double number)
{
	// The largest doubles, rounded to the digits that are written, would read back as infinite.
	return isfinite(number) ? json_real(CLAMP(number, -1e308, 1e308)) : json_null();
}

json_t *encode_seconds(double ns)
{
	return encode_real(ns / NS_PER_SECOND);
}

json_t *encode_value(struct value value)
{
	scoped(buffer) struct buffer text = {0};
	switch (value.type) {
	case VALUE_IS_UNKNOWN:
		return json_null();
	case VALUE_IS_COUNT:
		return json_integer((json_int_t)value.whole);
	case VALUE_IS_CHANGE:
		return json_integer((json_int_t)CLAMP(value.real, -0x1p62, 0x1p62));
	case VALUE_IS_NS:
		return json_pack("{so}", "seconds", encode_seconds(value.real));
	case VALUE_IS_LENGTH_NS:
		return json_pack("{so}", "duration", encode_seconds(value.real));
	case VALUE_IS_BYTES:
		return json_pack("{so}", "bytes", encode_real(value.real));
	case VALUE_IS_PERCENT:
		return json_pack("{so}", "percent", encode_real(value.real));
	case VALUE_IS_RATIO:
		return json_pack("{so}", "ratio", encode_real(value.real));
	default:
		value_append(&text, value);
		return encode_text(buffer_text(&text));
	}
}

static void collect_warning(void *warnings, enum message_level level, const char *text)
{
	if (level == MESSAGE_WARNING)
		json_array_append_new(warnings, encode_text(text));
}

struct listener warning_collector(json_t *warnings)
{
	return (struct listener){collect_warning, .context = warnings};
}

char *encode_document(const json_t *document)
{
	return json_dumps(document, JSON_COMPACT | JSON_REAL_PRECISION(15)) ?: xstrdup("null");
}
