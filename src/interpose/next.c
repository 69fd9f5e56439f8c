#include "interpose/next.h"

#include "base/macros.h"
#include "runtime/keep_errno.h"
#include "runtime/symbols.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

FROM_LIBC(dladdr)
FROM_LIBC(dlerror)
FROM_LIBC(dlopen)
FROM_LIBC(dlsym)
FROM_LIBC(dprintf)
FROM_LIBC(_exit)

enum { KEPT_ANSWERS = 1024, PROBES = 8, EXIT_NO_SYMBOL = 127 };

// The linker defines these around the section.
extern struct next first_next[] __asm__("__start_kelvin_next")
	__attribute__((visibility("hidden")));
extern struct next past_next[] __asm__("__stop_kelvin_next") __attribute__((visibility("hidden")));

// Each is written once, by the thread that claims its name.
static struct answer {
	const char *_Atomic name;
	const void *code;
	void *_Atomic function;
} answers[KEPT_ANSWERS];

// Before glibc 2.34, libc does as much for threads' functions until libpthread is loaded.
static long do_nothing(void)
{
	return 0;
}

word_function *next_look_up(struct next *next)
{
	word_function *found = (word_function *)symbol_next(next->name);
	next->function = found;
	return found ?: (word_function *)(void *)do_nothing;
}

void *next_in_scope(const char *name)
{
	// Without dlsym, no library can have been opened later.
	if (!dlsym)
		return symbol_next(name);
	void *function = dlsym(RTLD_NEXT, name);
	if (!function)
		dlerror();
	return function;
}

void next_look_up_all(void)
{
	for (struct next *next = first_next; next < past_next; next++)
		next_function(next);
}

// The library is left open, so that what was found stays where it is.
static void *look_in(const char *library, const char *name)
{
	Dl_info own, found;
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
	void *function = handle ? dlsym(handle, name) : NULL;
	bool is_wrapper = function && dladdr(function, &found) && dladdr(answers, &own) &&
			  found.dli_fbase == own.dli_fbase;
	return is_wrapper ? NULL : function;
}

static void *look_for_code(const char *name, const void *code)
{
	static const char *const runtimes[] = {"libgomp.so.1", "libomp.so.5", "libomp.so",
					       "libiomp5.so"};
	KEEP_ERRNO;
	void *function = next_in_scope(name);
	if (function)
		return function;
	Dl_info holder;
	if (dlsym && dladdr(code, &holder))
		function = look_in(holder.dli_fname, name);
	for (size_t i = 0; dlsym && !function && i < COUNT_OF(runtimes); i++)
		function = look_in(runtimes[i], name);
	if (function) {
		dlerror();
		return function;
	}
	// The loader would have ended the program too.
	dprintf(STDERR_FILENO, "symbol lookup error: undefined symbol: %s\n", name);
	_exit(EXIT_NO_SYMBOL);
}

void *next_for_code(const char *name, const void *code)
{
	uintptr_t hash = ((uintptr_t)name ^ (uintptr_t)code) * 0x9e3779b97f4a7c15 >> 40;
	for (size_t i = 0; i < PROBES; i++) {
		struct answer *answer = &answers[(hash + i) % KEPT_ANSWERS];
		void *function = answer->function;
		if (function && answer->name == name && answer->code == code)
			return function;
		const char *none = NULL;
		if (!answer->name && atomic_compare_exchange_strong(&answer->name, &none, name)) {
			answer->code = code;
			function = look_for_code(name, code);
			answer->function = function;
			return function;
		}
	}
	return look_for_code(name, code);
}
