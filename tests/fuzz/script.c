#include "script.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "store/trace/codec.h"
#include "store/trace/format.h"

struct script script_of(struct bytes input)
{
	char *text = xstrndup((const char *)input.data, input.size);
	return (struct script){text, text};
}

void script_deinit(struct script *script)
{
	free(script->text);
}

bool script_next_line(struct script *script)
{
	char *line = strsep(&script->rest, "\n");
	script->count = 0;
	for (size_t i = 0; i < SCRIPT_MOST_WORDS; i++) {
		script->count += line != NULL;
		script->words[i] = strsep(&line, " ") ?: "";
	}
	return script->count;
}

bool script_says(const struct script *script, const char *first_word)
{
	return strcmp(script->words[0], first_word) == 0;
}

uint64_t word_number(const char *word)
{
	return strtoull(word, NULL, 0);
}

static void encode_number(uint64_t number, enum number_form form, struct buffer *out)
{
	// Either way, it reads the same as a signed and as an unsigned LEB128.
	if (form == AS_LEB128 && number <= INT64_MAX)
		buffer_sleb(out, (int64_t)number);
	else if (form == AS_LEB128)
		buffer_uleb(out, number);
	else
		buffer_append(out, &number, sizeof(number));
}

static void encode_hexadecimal(const char *digits, struct buffer *out)
{
	for (; digits[0] && digits[1]; digits += 2) {
		uint8_t byte = (uint8_t)strtoul((char[]){digits[0], digits[1], '\0'}, NULL, 16);
		buffer_append(out, &byte, 1);
	}
}

void word_encode(const char *word, enum number_form form, struct buffer *out)
{
	scoped_free char *items = xstrdup(word);
	for (char *rest = items, *item; (item = strsep(&rest, ","));) {
		if (*item == '\'')
			buffer_append(out, item + 1, strlen(item));
		else if (*item == '#')
			encode_hexadecimal(item + 1, out);
		else if (*item)
			encode_number(word_number(item), form, out);
	}
}

void script_trace_block(const struct script *script, size_t first_word, struct buffer *out)
{
	scoped(buffer) struct buffer payload = {0}, column = {0};
	uint8_t kind = word_number(script->words[first_word]) % (TRACE_KINDS + 1);
	buffer_append(&payload, (uint8_t[]){1, kind}, 2);
	for (size_t field = 0; first_word + 1 + field < script->count; field++) {
		column.size = 0;
		word_encode(script->words[first_word + 1 + field], AS_LEB128, &column);
		buffer_append(&payload, (uint8_t[]){kind, (uint8_t)field}, 2);
		buffer_uleb(&payload, column.size);
		buffer_append(&payload, column.data, column.size);
	}
	uint32_t size = (uint32_t)payload.size;
	struct trace_block header = {TRACE_BLOCK_MARKER, 0, size, size, TRACE_PLAIN};
	buffer_append(out, &header, sizeof(header));
	buffer_append(out, payload.data, size);
}
