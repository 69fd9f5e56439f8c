// The -self-check action.
#include "base/cleanup.h"
#include "cli/actions.h"
#include "collect/session/capabilities.h"

#include <stdio.h>

#define LINE "%-20s%-6s%s\n"

struct error *action_self_check(const struct arguments *arguments)
{
	(void)arguments;
	const char *sampler = NULL;
	for (size_t i = 0; i < capability_count; i++) {
		const struct capability *capability = &capabilities[i];
		scoped(buffer) struct buffer found = {0};
		scoped_error struct error *err = capability->try(&found);
		printf(LINE, capability->name, err ? "no" : "ok",
		       err ? err->message : buffer_text(&found));
		if (err && err->hint)
			printf(LINE, "", "cure", err->hint);
		if (!err && !sampler && capability->is_sampler)
			sampler = capability->name;
		fflush(stdout);
	}
	if (!sampler)
		return error_with_hint(error_new("no sampler works here"),
				       "apply the cure for one of them");
	printf("\nKelvin can profile here, with the %s.\n", sampler);
	return NULL;
}
