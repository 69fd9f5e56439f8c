// Takes Kelvin's libraries out of LD_PRELOAD for a program that could not load them, since its
// loader would say so on its standard error.
#include "target/runtime/children.h"

#include "target/runtime/filters.h"
#include "target/runtime/keep_errno.h"
#include "target/runtime/preload_list.h"
#include "target/runtime/wrapper.h"
#include "target/shm/preloads.h"

#include <alloca.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

typedef long program_opener(const char *name, union program_head *head);

static __attribute__((noinline)) long open_in_folder(const char *folder, size_t length,
						     const char *name, union program_head *head)
{
	size_t name_bytes = strlen(name) + 1;
	if (length + name_bytes >= PATH_MAX)
		return -1;
	char *path = memcpy(alloca(length + 1 + name_bytes), folder, length);
	path[length] = '/';
	memcpy(path + length + (length > 0), name, name_bytes);
	return open_program(path, head);
}

static long open_command(const char *name, union program_head *head)
{
	if (strrchr(name, '/'))
		return open_program(name, head);
	for (const char *folder = libc_variable("PATH") ?: "/bin:/usr/bin", *end = folder;; end++) {
		if (*end && *end != ':')
			continue;
		long fd = open_in_folder(folder, (size_t)(end - folder), name, head);
		if (fd >= 0 || !*end)
			return fd;
		folder = end + 1;
	}
}

// A program cannot read a seccomp filter that it inherits, so the libraries would do nothing in it.
static bool can_hand_down(const char *preloads)
{
	enum board_omission omission = filters_exist()			  ? OMITTED_FOR_FILTER
				       : !preloads_are_readable(preloads) ? OMITTED_AS_UNREADABLE
									  : 0;
	if (omission)
		runtime_note_omission(omission);
	return !omission;
}

static bool may_gain_privileges(int fd)
{
	struct stat file;
	return syscall(SYS_fstat, fd, &file) == 0 && file.st_mode & (S_ISUID | S_ISGID);
}

// The index of LD_PRELOAD if it must be stripped, or -1.
static ptrdiff_t find_refused(char *const *environment, program_opener *opener, const char *name)
{
	KEEP_ERRNO;
	union program_head head;
	ptrdiff_t index = preloads_find(environment);
	int fd = index >= 0 || note_unfollowed_program ? (int)opener(name, &head) : -1;
	bool is_refused = index >= 0 && (!can_hand_down(environment[index]) ||
					 (fd >= 0 && is_foreign_header(&head.elf)));
	if (fd >= 0 && note_unfollowed_program &&
	    (index < 0 || is_refused || !variable_in(environment, CHANNEL_VARIABLE) ||
	     may_gain_privileges(fd)))
		note_unfollowed_program(fd);
	if (fd >= 0)
		syscall(SYS_close, fd);
	return is_refused ? index : -1;
}

static size_t count_of(char *const *list)
{
	size_t count = 0;
	while (list[count])
		count++;
	return count;
}

// `into` may be `environment`.
static char **strip(char *const *environment, size_t index, char **into, char *variable)
{
	bool stays = preloads_strip(environment[index], variable);
	size_t count = 0;
	for (size_t i = 0; environment[i]; i++) {
		if (i != index || stays)
			into[count++] = i == index ? variable : environment[i];
	}
	into[count] = NULL;
	return into;
}

// It lasts until the calling function returns.
#define FITTED(environment, opener, name)                                                          \
	({                                                                                         \
		char *const *given = environment;                                                  \
		ptrdiff_t index = find_refused(given, opener, name);                               \
		void *list = index < 0 ? NULL : alloca((count_of(given) + 1) * sizeof(char *));    \
		void *variable = index < 0 ? NULL : alloca(strlen(given[index]) + 1);              \
		index < 0 ? given : strip(given, (size_t)index, list, variable);                   \
	})

static int execute_path(const char *path, char *const arguments[], char *const environment[])
{
	char *const *fitted = FITTED(environment, open_program, path);
	return NEXT(execve)(path, arguments, fitted);
}

static int execute_command(const char *name, char *const arguments[], char *const environment[])
{
	char *const *fitted = FITTED(environment, open_command, name);
	return NEXT(execvpe)(name, arguments, fitted);
}

static int execute_list(typeof(execve) *execute, const char *name, const char *first, va_list rest,
			bool has_environment)
{
	size_t count = 1;
	va_list counted;
	va_copy(counted, rest);
	for (const char *word = first; word; word = va_arg(counted, const char *))
		count++;
	va_end(counted);
	char **arguments = alloca(count * sizeof(char *));
	for (size_t i = 0; i < count; i++)
		arguments[i] = i ? va_arg(rest, char *) : (char *)first;
	return execute(name, arguments, has_environment ? va_arg(rest, char **) : environ);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#define FROM_LIST(function, execute, has_environment)                                              \
	RUNTIME_EXPORT int function(const char *name, const char *first, ...)                      \
	{                                                                                          \
		va_list rest;                                                                      \
		va_start(rest, first);                                                             \
		int result = execute_list(execute, name, first, rest, has_environment);            \
		va_end(rest);                                                                      \
		return result;                                                                     \
	}

FROM_LIST(execl, execute_path, false)
FROM_LIST(execle, execute_path, true)
FROM_LIST(execlp, execute_command, false)

RUNTIME_EXPORT typeof(execve) execve __attribute__((alias("execute_path")));
RUNTIME_EXPORT typeof(execvpe) execvpe __attribute__((alias("execute_command")));

RUNTIME_EXPORT int execv(const char *path, char *const arguments[])
{
	return execute_path(path, arguments, environ);
}

RUNTIME_EXPORT int execvp(const char *name, char *const arguments[])
{
	return execute_command(name, arguments, environ);
}

RUNTIME_EXPORT int fexecve(int fd, char *const arguments[], char *const environment[])
{
	char link[DESCRIPTOR_LINK_BYTES];
	char *const *fitted = FITTED(environment, open_program, descriptor_link(fd, link));
	return NEXT(fexecve)(fd, arguments, fitted);
}

#define SPAWN(function, opener)                                                                    \
	RUNTIME_EXPORT int function(pid_t *pid, const char *name,                                  \
				    const posix_spawn_file_actions_t *actions,                     \
				    const posix_spawnattr_t *attributes, char *const arguments[],  \
				    char *const environment[])                                     \
	{                                                                                          \
		char *const *fitted = FITTED(environment, opener, name);                           \
		return NEXT(function)(pid, name, actions, attributes, arguments, fitted);          \
	}                                                                                          \
	NOT_BEFORE(function, "GLIBC_2.15")

SPAWN(posix_spawn, open_program);
SPAWN(posix_spawnp, open_command);

// libc gives the shell the program's own environment, which so loses the libraries for good.
static void fit_for_shell(void)
{
	ptrdiff_t index = find_refused(environ, open_program, "/bin/sh");
	// The variable itself may be read-only.
	static char variable[PATH_MAX];
	if (index >= 0 && strlen(environ[index]) < sizeof(variable))
		strip(environ, (size_t)index, environ, variable);
}

RUNTIME_EXPORT int system(const char *command)
{
	fit_for_shell();
	return NEXT(system)(command);
}

RUNTIME_EXPORT FILE *popen(const char *command, const char *mode)
{
	fit_for_shell();
	return NEXT(popen)(command, mode);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
