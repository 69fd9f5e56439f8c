#include "present/serve/encode.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "present/format/json.h"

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
	static const char *const units[] = {[VALUE_IS_NS] = "seconds",
					    [VALUE_IS_LENGTH_NS] = "duration",
					    [VALUE_IS_PERCENT] = "percent",
					    [VALUE_IS_RATIO] = "ratio",
					    [VALUE_IS_BYTES] = "bytes"};
	bool is_time = value.type == VALUE_IS_NS || value.type == VALUE_IS_LENGTH_NS;
	if (units[value.type])
		return json_pack("{so}", units[value.type],
				 is_time ? encode_seconds(value.real) : encode_real(value.real));
	return value.type == VALUE_IS_TEXT ? encode_text(value.text) : json_of_value(value);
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
