// What the collector and the libraries both know of which programs can be given the preloads.
#pragma once

#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LIBRARY_PREFIX "libkelvin-"

#ifdef __x86_64__
enum { OWN_MACHINE = EM_X86_64 };
#else
enum { OWN_MACHINE = EM_AARCH64 };
#endif

// The kernel's limits for scripts.
enum { PROGRAM_HEAD_BYTES = 256, DEEPEST_INTERPRETERS = 5 };

union program_head {
	Elf64_Ehdr elf;
	char text[PROGRAM_HEAD_BYTES + 1];
};

// Whether it is for another machine or for 32 bits. The loader would refuse the libraries aloud.
static inline bool is_foreign_header(const Elf64_Ehdr *header)
{
	return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
	       (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != OWN_MACHINE);
}

// The path in a script's first line, which is cut off after it; NULL for another file.
static inline const char *interpreter_of(union program_head *head)
{
	if (head->text[0] != '#' || head->text[1] != '!')
		return NULL;
	char *start = head->text + 2;
	while (*start == ' ' || *start == '\t')
		start++;
	char *end = start;
	while (*end && *end != ' ' && *end != '\t' && *end != '\n')
		end++;
	*end = '\0';
	return start;
}

static inline bool may_execute(const char *path)
{
	return syscall(SYS_faccessat, (long)AT_FDCWD, path, (long)X_OK) == 0;
}

// Opens the program, or the interpreter that runs it; -1 if it cannot be read.
static inline long open_program(const char *path, union program_head *head)
{
	for (int depth = 0; depth < DEEPEST_INTERPRETERS && may_execute(path); depth++) {
		long fd = syscall(SYS_openat, (long)AT_FDCWD, path,
				  (long)(O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
		if (fd < 0)
			break;
		// Unlike read, this takes nothing from a pipe or a terminal.
		*head = (union program_head){.text = ""};
		syscall(SYS_pread64, fd, head->text, (long)PROGRAM_HEAD_BYTES, 0L);
		path = interpreter_of(head);
		if (!path)
			return fd;
		syscall(SYS_close, fd);
	}
	return -1;
}

static inline bool is_foreign_program(const char *path)
{
	union program_head head;
	long fd = open_program(path, &head);
	if (fd >= 0)
		syscall(SYS_close, fd);
	return fd >= 0 && is_foreign_header(&head.elf);
}
