#include "target/runtime/libc.h"

#include "target/runtime/symbols.h"

#include <string.h>
#include <sys/auxv.h>

FROM_LIBC(getauxval)

// The linker exports each version's name as a symbol, and libraries have variables of this one.
// For aarch64 it then drops the version too, and libomp's own report of gcc's regions must do.
__asm__(".weak VERSION; .hidden VERSION; .pushsection .comment; .quad VERSION; .popsection");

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

const char *descriptor_link(int fd, char room[static DESCRIPTOR_LINK_BYTES])
{
	static const char folder[] = "/proc/thread-self/fd/";
	char *start = room + DESCRIPTOR_LINK_BYTES - 1;
	*start = '\0';
	for (unsigned left = (unsigned)fd; left || !*start; left /= 10)
		*--start = (char)('0' + left % 10);
	return memcpy(start - strlen(folder), folder, sizeof(folder) - 1);
}

const char *variable_in(char *const *environment, const char *name)
{
	size_t length = strlen(name);
	for (char *const *entry = environment; entry && *entry; entry++) {
		if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
			return *entry + length + 1;
	}
	return NULL;
}

const char *libc_variable(const char *name)
{
	return &environ && getauxval && !getauxval(AT_SECURE) ? variable_in(environ, name) : NULL;
}

void libc_follow_forks(void (*in_child)(void))
{
	// glibc's takes the library as well, to forget the handler if that is unloaded.
	int (*add)(void *before, void *in_parent, void (*in_child)(void), void *library) =
		symbol_next(libc_is_glibc() ? "__register_atfork" : "pthread_atfork");
	if (add)
		add(NULL, NULL, in_child, NULL);
}
