// The collector alone, linked statically, for machines on which Kelvin is not installed.
#include "agent/serve.h"
#include "agent/standalone.h"
#include "cli/common/messages.h"

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
	messages_init(NULL);
	const char *mode = argc > 1 ? argv[1] : "";
	if (strcmp(mode, "serve") == 0 && argc == 3) {
		int exit_code = 0;
		struct error *err = serve(argv[2], &exit_code);
		return err ? (int)messages_fail(err) : exit_code;
	}
	if (strcmp(mode, "collect") != 0) {
		bool was_asked = strcmp(mode + strspn(mode, "-"), "help") == 0;
		fputs(standalone_usage, was_asked ? stdout : stderr);
		return !was_asked;
	}
	struct error *err = standalone_collect(argv + 2);
	return err ? (int)messages_fail(err) : 0;
}
