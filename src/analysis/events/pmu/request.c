#include "analysis/events/pmu/request.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "collect/perf/event_plan.h"

#include <errno.h>
#include <inttypes.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define BLANKS " \t\r\n"

enum { MOST_PRECISION = 3 };

void event_spec_deinit(struct event_spec *request)
{
	buffer_deinit(&request->label);
	buffer_deinit(&request->name);
	buffer_deinit(&request->terms);
	free(request->pmu);
}

size_t event_text_length(const char *list)
{
	bool is_inside = false;
	size_t length = 0;
	for (; list[length] && (is_inside || !strchr(",\r\n", list[length])); length++)
		is_inside ^= list[length] == '/';
	return length;
}

static bool has_hex_prefix(const char *text)
{
	return strncasecmp(text, "0x", 2) == 0;
}

static bool parse_hex(const char *text, uint64_t *value)
{
	errno = 0;
	*value = strtoull(text, NULL, 16);
	return *text && !text[strspn(text, HEX_DIGITS)] && !errno;
}

bool parse_event_number(const char *text, uint64_t *value)
{
	return has_hex_prefix(text) ? parse_hex(text + 2, value) : parse_unsigned(text, value);
}

bool parse_raw_code(const char *text, uint64_t *code)
{
	return text[0] == 'r' && parse_hex(text + (has_hex_prefix(text + 1) ? 3 : 1), code);
}

static char *trim(char *text)
{
	text += strspn(text, BLANKS);
	for (size_t end = strlen(text); end && strchr(BLANKS, text[end - 1]); end--)
		text[end - 1] = '\0';
	return text;
}

static struct error *set_period(struct event_spec *request, const char *text)
{
	request->has_period = true;
	if (parse_event_number(text, &request->period) && request->period <= INT64_MAX)
		return NULL;
	return error_with_hint(error_usage("'%s' is no number of events between samples", text),
			       "write a whole number such as :sa=100003, or :sa=0 to count only");
}

// perf's letters, as in "cycles:upp".
static bool read_letters(const char *text, struct event_spec *request)
{
	if (!*text || text[strspn(text, "ukpPH")])
		return false;
	for (; *text; text++) {
		if (*text == 'u')
			request->user = WISH_YES;
		if (*text == 'k')
			request->kernel = WISH_YES;
		if (*text == 'p' && request->precision < MOST_PRECISION)
			request->precision++;
		if (*text == 'P')
			request->precision = ANY_PRECISION;
		request->has_precision |= *text == 'p' || *text == 'P';
	}
	return true;
}

enum effect { SETS_TERM, SETS_USER, SETS_KERNEL, SETS_PRECISION, SETS_NOTHING };
// Beside NAME=VALUE: the name alone, or with its number joined on, as in "c4".
enum { ALONE = 1, JOINED = 2 };

// clang-format off
static const struct modifier {
	const char *name;
	unsigned forms;
	enum effect effect;
	const char *term;
} modifiers[] = {
	{"usr", ALONE, SETS_USER}, {"user", ALONE, SETS_USER}, {"u", 0, SETS_USER},
	{"os", ALONE, SETS_KERNEL}, {"sup", ALONE, SETS_KERNEL}, {"k", 0, SETS_KERNEL},
	{"precise", ALONE, SETS_PRECISION}, {"pdir", ALONE, SETS_PRECISION},
	{"sample", ALONE, SETS_NOTHING},
	{"cmask", 0, SETS_TERM, "cmask"}, {"c", JOINED, SETS_TERM, "cmask"},
	{"inv", ALONE, SETS_TERM, "inv"}, {"invert", ALONE, SETS_TERM, "inv"}, {"i", JOINED, SETS_TERM, "inv"},
	{"edge", ALONE, SETS_TERM, "edge"}, {"e", JOINED, SETS_TERM, "edge"},
	// Alone, ANY is a common unit mask.
	{"any", 0, SETS_TERM, "any"}, {"amt", JOINED, SETS_TERM, "any"}, {"t", 0, SETS_TERM, "any"},
	{"umask", 0, SETS_TERM, "umask"}, {"ocr_msr_val", 0, SETS_TERM, "offcore_rsp"},
};
// clang-format on

static bool read_value(const struct modifier *modifier, const char *text, uint64_t *value)
{
	size_t length = strlen(modifier->name);
	if (strncasecmp(text, modifier->name, length) != 0)
		return false;
	text += length;
	*value = 1;
	if (!*text)
		return modifier->forms & ALONE;
	if (*text != '=')
		return modifier->forms & JOINED && parse_event_number(text, value);
	text++;
	if (names_equal(text, "yes") || names_equal(text, "true"))
		return true;
	*value = 0;
	return names_equal(text, "no") || names_equal(text, "false") ||
	       parse_event_number(text, value);
}

static bool read_modifier(const char *text, struct event_spec *request)
{
	for (size_t i = 0; i < COUNT_OF(modifiers); i++) {
		uint64_t value;
		if (!read_value(&modifiers[i], text, &value))
			continue;
		enum effect effect = modifiers[i].effect;
		if (effect == SETS_TERM)
			buffer_printf(&request->terms, ",%s=%" PRIu64, modifiers[i].term, value);
		if (effect == SETS_USER)
			request->user = value ? WISH_YES : WISH_NO;
		if (effect == SETS_KERNEL)
			request->kernel = value ? WISH_YES : WISH_NO;
		if (effect == SETS_PRECISION) {
			request->has_precision = true;
			request->precision = value ? ANY_PRECISION : 0;
		}
		return true;
	}
	return read_letters(text, request);
}

// What is no modifier belongs to the name, as in "sched:sched_switch" and "L2_RQSTS:MISS".
static struct error *read_modifiers(char *parts, struct event_spec *request)
{
	for (char *part; (part = strsep(&parts, ":"));) {
		part = trim(part);
		if (strncasecmp(part, "sa=", strlen("sa=")) == 0) {
			TRY(set_period(request, part + strlen("sa=")));
		} else if (*part) {
			buffer_printf(&request->label, ":%s", part);
			if (!read_modifier(part, request))
				buffer_printf(&request->name, ":%s", part);
		}
	}
	return NULL;
}

// "PMU/TERM,.../LETTERS", or a name with terms, as in "cycles/period=1000/".
static struct error *read_slashed(char *text, struct event_spec *request)
{
	char *rest = text;
	const char *head = strsep(&rest, "/");
	char *terms = strsep(&rest, "/");
	const char *letters = strsep(&rest, ":");
	if (!letters || !*head)
		return error_with_hint(error_usage("its slashes do not pair"),
				       "write it as in cpu/event=0x3c,umask=0/");
	request->pmu = xstrdup(head);
	buffer_printf(&request->label, "%s/%s/%s", head, terms, letters);
	if (*letters && !read_letters(letters, request))
		buffer_printf(&request->name, ":%s", letters);
	TRY(read_modifiers(rest, request));
	scoped_free char *modified = xstrdup(buffer_text(&request->terms));
	request->terms.size = 0;
	for (char *term; (term = strsep(&terms, ","));) {
		term = trim(term);
		if (starts_with(term, "period=")) {
			TRY(set_period(request, term + strlen("period=")));
		} else if (starts_with(term, "name=") && term[strlen("name=")]) {
			request->label.size = 0;
			buffer_printf(&request->label, "%s", term + strlen("name="));
		} else if (*term) {
			buffer_printf(&request->terms, ",%s", term);
		}
	}
	buffer_printf(&request->terms, "%s", modified);
	return NULL;
}

struct error *event_spec_parse(const char *text, struct event_spec *request)
{
	scoped_free char *copy = xstrdup(text);
	char *rest = trim(copy);
	if (strpbrk(rest, "{}"))
		return error_with_hint(error_usage("Kelvin has no groups of events"),
				       "leave out the braces: each event is sampled by itself");
	if (strchr(rest, '/'))
		return read_slashed(rest, request);
	const char *head = trim(strsep(&rest, ":"));
	buffer_printf(&request->label, "%s", head);
	buffer_printf(&request->name, "%s", head);
	return read_modifiers(rest, request);
}
