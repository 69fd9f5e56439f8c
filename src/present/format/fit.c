#include "present/format/fit.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"

#include <locale.h>
#include <math.h>
#include <string.h>
#include <wchar.h>

#define ELLIPSIS "..."
enum { ELLIPSIS_WIDTH = sizeof(ELLIPSIS) - 1, DEEPEST_ARGUMENTS_KEPT = 2, NARROWEST_WRAP = 16 };

// Names are UTF-8 whatever the user's locale is, which for root or cron is often C.
static size_t wide_character(const char *text, size_t *width)
{
	static locale_t utf8;
	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	locale_t before = uselocale(utf8);
	wchar_t character = 0;
	size_t length = mbrtowc(&character, text, MB_CUR_MAX, &(mbstate_t){0});
	int cells = wcwidth(character);
	uselocale(before);
	*width = cells < 0 ? 1 : (size_t)cells;
	return length <= 4 ? length : 1;
}

// The number of bytes that fit in `*cells`, which is left at the cells that they take.
static size_t fitting_bytes(const char *text, size_t *cells)
{
	size_t bytes = 0, used = 0;
	while (text[bytes]) {
		size_t width = 1;
		size_t length = text[bytes] & 0x80 ? wide_character(text + bytes, &width) : 1;
		if (used + width > *cells)
			break;
		used += width;
		bytes += length;
	}
	*cells = used;
	return bytes;
}

size_t text_width(const char *text)
{
	size_t cells = SIZE_MAX;
	fitting_bytes(text, &cells);
	return cells;
}

static void append_ends(struct buffer *out, const char *text, size_t width, size_t tail_width)
{
	size_t whole = text_width(text);
	if (whole <= width) {
		buffer_append(out, text, strlen(text));
		return;
	}
	size_t head_width = width - ELLIPSIS_WIDTH - tail_width;
	buffer_append(out, text, fitting_bytes(text, &head_width));
	// One cell more, in case the cut falls inside a wide character.
	size_t skipped = whole - tail_width + 1;
	buffer_printf(out, ELLIPSIS "%s", text + fitting_bytes(text, &skipped));
}

void append_cut(struct buffer *out, const char *text, size_t width)
{
	append_ends(out, text, width, 0);
}

// Replaces `out` by the name without the template arguments that nest deeper than `kept`. False if
// its angle brackets do not pair up, as in operator<<.
static bool drop_arguments(struct buffer *out, const char *name, size_t kept)
{
	size_t depth = 0;
	out->size = 0;
	for (const char *next = name; *next; next++) {
		if (*next == '>' && depth)
			depth--;
		if (depth <= kept)
			buffer_append(out, next, 1);
		// Rust's <T as Trait>::method has no name before its brackets, and must keep them.
		if (*next == '<' && next > name && depth++ == kept)
			buffer_append(out, ELLIPSIS, ELLIPSIS_WIDTH);
	}
	return !depth;
}

void append_abbreviated(struct buffer *out, const char *name, size_t width)
{
	scoped(buffer) struct buffer shorter = {0};
	const char *text = name;
	for (size_t kept = DEEPEST_ARGUMENTS_KEPT + 1; kept-- > 0 && text_width(text) > width;)
		text = drop_arguments(&shorter, name, kept) ? buffer_text(&shorter) : name;
	append_ends(out, text, width, (width - ELLIPSIS_WIDTH) * 2 / 3);
}

static void append_length(struct buffer *out, double ns)
{
	if (ns >= NS_PER_SECOND)
		buffer_printf(out, "%.3fs", ns / NS_PER_SECOND);
	else if (ns >= NS_PER_MS)
		buffer_printf(out, "%.2fms", ns / NS_PER_MS);
	else if (ns >= NS_PER_US)
		buffer_printf(out, "%.2fus", ns / NS_PER_US);
	else
		buffer_printf(out, "%.1fns", ns);
}

// In powers of 1,000, to about three digits.
static void append_bytes(struct buffer *out, double bytes)
{
	static const char *const units[] = {"B", "KB", "MB", "GB", "TB"};
	size_t unit = 0;
	for (; fabs(bytes) >= 999.95 && unit + 1 < COUNT_OF(units); unit++)
		bytes /= 1000;
	buffer_printf(out, "%.*f%s", unit > 0, bytes, units[unit]);
}

void append_for_people(struct buffer *out, struct value value)
{
	if (value.mark)
		buffer_printf(out, "%c ", value.mark);
	switch (value.type) {
	case VALUE_IS_TEXT:
		buffer_append_safe(out, value.text);
		break;
	case VALUE_IS_NS:
		buffer_printf(out, "%.3fs", value.real / NS_PER_SECOND);
		break;
	case VALUE_IS_LENGTH_NS:
		append_length(out, value.real);
		break;
	case VALUE_IS_BYTES:
		append_bytes(out, value.real);
		break;
	case VALUE_IS_PERCENT:
		// Only the whole is 100.0%: not 99.96% of stacks complete.
		buffer_printf(out, "%.1f%%", value.real < 100 ? MIN(value.real, 99.9) : value.real);
		break;
	case VALUE_IS_RATIO:
		buffer_printf(out, "%.2f", value.real);
		break;
	default:
		value_append(out, value);
	}
}

void write_wrapped(FILE *out, const char *text, size_t indent, size_t width)
{
	size_t room = width ? MAX(width, indent + NARROWEST_WRAP) - indent : SIZE_MAX;
	for (;;) {
		size_t cells = room, bytes = fitting_bytes(text, &cells);
		const char *space = text[bytes] ? memrchr(text, ' ', bytes + 1) : NULL;
		if (space && space > text)
			bytes = (size_t)(space - text);
		fprintf(out, "%.*s\n", (int)bytes, text);
		text += bytes + strspn(text + bytes, " ");
		if (!*text)
			return;
		fprintf(out, "%*s", (int)indent, "");
	}
}

void write_heading(FILE *out, const char *text, bool colour)
{
	fprintf(out, colour ? "\033[1m%s\033[0m\n" : "%s\n", text);
}
