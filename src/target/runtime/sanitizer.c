// AddressSanitizer ends a program in which another library comes before it. The collector turns
// that check off in ASAN_OPTIONS; this does it where a script has set that variable anew.
#include "target/runtime/wrapper.h"

#define ANY_ORDER "verify_asan_link_order=0:"

RUNTIME_EXPORT const char *default_options(void) __asm__("__asan_default_options");

const char *default_options(void)
{
	static char options[1024] = ANY_ORDER;
	typeof(default_options) *next = symbol_next("__asan_default_options");
	const char *others = next ? next() : "";
	size_t size = strlen(others) + 1;
	if (size > sizeof(options) - strlen(ANY_ORDER))
		return others;
	memcpy(options + strlen(ANY_ORDER), others, size);
	return options;
}
