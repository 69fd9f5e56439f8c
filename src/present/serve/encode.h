// How answers are spelled in JSON.
#pragma once

#include "base/listener.h"
#include "query/value.h"

#include <jansson.h>

// Bytes that are not UTF-8, and characters that steer, are spelled as in a text report.
json_t *encode_text(const char *text);
// null unless it is finite.
json_t *encode_real(double number);
json_t *encode_seconds(double ns);
// null, a string, a count, or an object whose one key is its unit.
json_t *encode_value(struct value value);

// A listener that appends each warning to the array.
struct listener warning_collector(json_t *warnings);

// The caller frees it.
char *encode_document(const json_t *document);

static inline void set(json_t *object, const char *key, json_t *value)
{
	json_object_set_new(object, key, value);
}

static inline json_t *set_array(json_t *object, const char *key)
{
	json_t *array = json_array();
	set(object, key, array);
	return array;
}

static inline json_t *append_object(json_t *array)
{
	json_t *object = json_object();
	json_array_append_new(array, object);
	return object;
}
