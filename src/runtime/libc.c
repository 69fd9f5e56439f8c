#include "runtime/libc.h"

#include "runtime/symbols.h"

#include <string.h>
#include <sys/auxv.h>

FROM_LIBC(getauxval)

// glibc's own, where there is one.
void *main_stack_top __asm__("__libc_stack_end");

// The kernel puts its random bytes above the first frame.
__attribute__((constructor(101))) static void find_main_stack(void)
{
	void *const *known = symbol_next("__libc_stack_end");
	if (known || getauxval)
		main_stack_top = known ? *known : (void *)(getauxval(AT_RANDOM) & ~15UL);
}

#ifdef __aarch64__
// libgcc chooses its atomic instructions by this.
unsigned long ask_for_libgcc(unsigned long type) __asm__("__getauxval");

unsigned long ask_for_libgcc(unsigned long type)
{
	return getauxval ? getauxval(type) : 0;
}
#endif

const char *libc_variable(const char *name)
{
	if (!&environ || !getauxval || getauxval(AT_SECURE))
		return NULL;
	size_t length = strlen(name);
	for (char **entry = environ; entry && *entry; entry++) {
		if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
			return *entry + length + 1;
	}
	return NULL;
}

void libc_follow_forks(void (*in_child)(void))
{
	// glibc's takes the library as well, to forget the handler if that is unloaded.
	int (*add)(void *before, void *in_parent, void (*in_child)(void), void *library) =
		symbol_next(libc_is_glibc() ? "__register_atfork" : "pthread_atfork");
	if (add)
		add(NULL, NULL, in_child, NULL);
}
