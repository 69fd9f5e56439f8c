#include "collect/remote/address.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"

#include <string.h>

#define DIGITS "0123456789"

static struct error *error_address(const char *text, const char *fault)
{
	return error_with_hint(error_usage("-target-system '%s' %s", text, fault),
			       "write ssh:[USER@]HOST[:PORT], with an IPv6 address in brackets, or "
			       "mic-native:N");
}

// ssh puts these names into the commands of ProxyCommand and Match.
static bool is_plain_name(const char *name)
{
	for (const char *letter = name; *letter; letter++) {
		if ((unsigned char)*letter <= ' ' || strchr("'\"`$;&|<>(){}[],/", *letter))
			return false;
	}
	return *name && *name != '-';
}

// `rest` is [user@]host[:port], and is cut up in place.
static struct error *parse_ssh(const char *text, char *rest, struct remote_address *address)
{
	char *at = strrchr(rest, '@'), *host = at ? at + 1 : rest, *port = NULL;
	char *bracket = *host == '[' ? strchr(host, ']') : NULL;
	if (at)
		*at = '\0';
	if (bracket && (!bracket[1] || bracket[1] == ':')) {
		port = bracket[1] ? bracket + 2 : NULL;
		*bracket = '\0';
		host++;
	} else if ((port = strchr(host, ':'))) {
		*port++ = '\0';
	}
	uint64_t number = 0;
	if (!is_plain_name(host))
		return error_address(text, "names no valid host");
	if (at && !is_plain_name(rest))
		return error_address(text, "names no valid user");
	if (port && (!parse_unsigned(port, &number) || !number || number > UINT16_MAX))
		return error_address(text, "has no port from 1 to 65535 after its host");
	address->destination = at ? xasprintf("%s@%s", rest, host) : xstrdup(host);
	address->port = port ? xasprintf("%u", (unsigned)number) : NULL;
	return NULL;
}

struct error *remote_address_parse(const char *text, struct remote_address *address)
{
	scoped_free char *kind = xstrdup(text);
	size_t end = strlen(kind);
	while (end && strchr("/ \r", kind[end - 1]))
		kind[--end] = '\0';
	char *rest = kind + strcspn(kind, ":");
	if (*rest)
		*rest++ = '\0';
	if (names_equal(kind, "ssh"))
		return parse_ssh(text, rest + (starts_with(rest, "//") ? 2 : 0), address);
	if (!names_equal(kind, "mic-native"))
		return error_address(text, "is not a kind of target that Kelvin knows");
	if (rest[strspn(rest, DIGITS)])
		return parse_ssh(text, rest, address);
	address->destination = xasprintf("mic%s", *rest ? rest : "0");
	return NULL;
}

void remote_address_deinit(struct remote_address *address)
{
	free(take_pointer(&address->destination));
	free(take_pointer(&address->port));
}
