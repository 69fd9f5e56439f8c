#include "collect/remote/ssh_hint.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

#include <string.h>

#define OPTIONS_WITH_VALUES "BbcDEeFIiJLlmOoPpQRSWw"
#define SHELL_SYNTAX "\"#$&'()*;<>?[\\`{|~\n\t"

struct ssh_options {
	const char *user, *port;
	bool have_ended;
};

// Returns the first word that is not an option.
static char *const *skip_options(char *const *word, struct ssh_options *options)
{
	for (; *word && **word == '-' && !options->have_ended; word++) {
		options->have_ended = strcmp(*word, "--") == 0;
		const char *letter = strpbrk(*word, OPTIONS_WITH_VALUES);
		if (!letter || (!letter[1] && !word[1]))
			continue;
		const char *value = letter[1] ? letter + 1 : *++word;
		if (*letter == 'l')
			options->user = value;
		else if (*letter == 'p')
			options->port = value;
	}
	return word;
}

static char *system_of(const char *destination, const struct ssh_options *options)
{
	if (starts_with(destination, "ssh://"))
		return xasprintf("ssh:%s", destination + strlen("ssh://"));
	const char *at = strrchr(destination, '@'), *host = at ? at + 1 : destination;
	struct buffer system = {0};
	if (options->user)
		buffer_printf(&system, "ssh:%s@", options->user);
	else
		buffer_printf(&system, "ssh:%.*s", (int)(host - destination), destination);
	buffer_printf(&system, strchr(host, ':') ? "[%s]" : "%s", host);
	if (options->port)
		buffer_printf(&system, ":%s", options->port);
	return buffer_text(&system);
}

// ssh joins the words with spaces and gives them to a shell, which -target-system does not.
static char *command_of(char *const *words)
{
	scoped(buffer) struct buffer joined = {0};
	for (char *const *word = words; *word; word++)
		buffer_printf(&joined, "%s%s", word == words ? "" : " ", *word);
	const char *line = buffer_text(&joined);
	bool sets_variable = line[strcspn(line, "= ")] == '=';
	if (sets_variable || strpbrk(line, SHELL_SYNTAX))
		return shell_join((const char *[]){"sh", "-c", line, NULL});
	return xstrdup(line);
}

char *ssh_hint_for(char *const *program)
{
	if (!program || strcmp(path_basename(*program), "ssh") != 0)
		return NULL;
	struct ssh_options options = {0};
	char *const *destination = skip_options(program + 1, &options);
	char *const *words = *destination ? skip_options(destination + 1, &options) : destination;
	if (!*words)
		return NULL;
	scoped_free char *system = system_of(*destination, &options);
	scoped_free char *quoted = shell_quote(system);
	scoped_free char *command = command_of(words);
	return xasprintf("-target-system=%s -- %s", quoted, command);
}
