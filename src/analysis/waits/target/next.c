#include "analysis/waits/target/next.h"

#include "base/macros.h"
#include "target/runtime/keep_errno.h"
#include "target/runtime/symbols.h"

#include <dlfcn.h>
#include <unistd.h>

FROM_LIBC(dladdr)
FROM_LIBC(dlclose)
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
static struct found_function {
	const char *_Atomic name;
	const void *code;
	void *_Atomic function;
} answers[KEPT_ANSWERS];

// Before glibc 2.34, libc does as much for threads' functions until libpthread is loaded.
static long do_nothing(void)
{
	return 0;
}

// musl's loader gives `pread` to a program that asks for `pread64`, and so on.
static void *look_up_without_64(const char *name)
{
	char plain[32];
	size_t length = strlen(name) - strlen("64");
	if (length >= sizeof(plain) || strcmp(name + length, "64") != 0)
		return NULL;
	memcpy(plain, name, length);
	plain[length] = '\0';
	return symbol_next(plain);
}

word_function *next_look_up(struct next *next)
{
	word_function *found =
		(word_function *)(symbol_next(next->name) ?: look_up_without_64(next->name));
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

// The runtime is left open, so that what was found stays where it is.
static void *look_in(const char *library, const char *name)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
	if (!handle)
		return NULL;
	Dl_info own, runtime;
	void *function = dlsym(handle, name);
	if (!function || !dladdr(function, &runtime) ||
	    (dladdr(answers, &own) && runtime.dli_fbase == own.dli_fbase))
		function = NULL;
	else
		dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	dlclose(handle);
	return function;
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
		struct found_function *answer = &answers[(hash + i) % KEPT_ANSWERS];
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
