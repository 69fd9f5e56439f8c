#include "analysis/events/present/event_spelling.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"

static bool is_letters(const char *part)
{
	return !part[strspn(part, "ukhpPGHDSIW")];
}

static bool keeps_meaning(const char *part)
{
	static const char *const keys[] = {"usr",    "user", "os",	"sup",
					   "u",	     "k",    "pdir",	"sample",
					   "period", "freq", "precise", "call-graph"};
	scoped_free char *key = xstrndup(part, strcspn(part, "="));
	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		if (names_equal(key, keys[i]))
			return true;
	}
	return is_letters(part);
}

struct event_spelling event_spelling_of(const struct event *event)
{
	scoped_free char *copy = xstrdup(event->name);
	char *rest = copy;
	// In "cycles/period=1000/", what stands first is the event.
	size_t head = strcspn(rest, "/");
	bool has_pmu = rest[head] && !memchr(rest, ':', head) &&
		       rest[head + 1 + strcspn(rest + head + 1, "=,/")] != '=';
	const char *pmu = has_pmu ? strsep(&rest, "/") : "";
	scoped(buffer) struct buffer bare = {0};
	buffer_printf(&bare, "%s", strsep(&rest, ":/,"));
	bool user = false, kernel = false;
	for (const char *part; (part = strsep(&rest, ":/,"));) {
		if (!keeps_meaning(part))
			buffer_printf(&bare, ".%s", part);
		user |= is_letters(part) && strchr(part, 'u');
		kernel |= is_letters(part) && strchr(part, 'k');
	}
	// VTune's suffix for the precise form.
	char *suffix = strrchr(buffer_text(&bare), '_');
	if (suffix && names_equal(suffix, "_PS"))
		bare.size -= strlen(suffix);
	uint32_t spelled = user == kernel ? 0 : user ? EVENT_USER_ONLY : EVENT_KERNEL_ONLY;
	uint32_t code = event->flags & (EVENT_USER_ONLY | EVENT_KERNEL_ONLY) ?: spelled;
	return (struct event_spelling){xstrdup(pmu), xstrdup(buffer_text(&bare)),
				       code | (event->flags & EVENT_SOME_CORES)};
}

void event_spelling_deinit(struct event_spelling *spelling)
{
	free(spelling->pmu);
	free(spelling->bare);
}
