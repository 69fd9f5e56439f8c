#include "collect/os/vdso.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/memory.h"

#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum { MOST_IMAGE_BYTES = 64 << 10 };

// Every image ends with its section headers.
struct bytes vdso_of_own_process(void)
{
	const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	return (struct bytes){(const uint8_t *)own,
			      own ? own->e_shoff + own->e_shnum * sizeof(Elf64_Shdr) : 0};
}

static bool cut_to_image(struct buffer *bytes)
{
	Elf32_Ehdr header = {0};
	if (bytes->size >= sizeof(header))
		memcpy(&header, bytes->data, sizeof(header));
	uint64_t size = header.e_shoff + (uint64_t)header.e_shnum * sizeof(Elf32_Shdr);
	bool is_whole = memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
			header.e_ident[EI_CLASS] == ELFCLASS32 && size >= sizeof(header) &&
			size <= bytes->size;
	bytes->size = is_whole ? size : 0;
	return is_whole;
}

bool vdso_read_32(pid_t tid, uint64_t start, uint64_t end, struct buffer *image)
{
	size_t size = MIN(end - start, (uint64_t)MOST_IMAGE_BYTES);
	image->size = read_memory_of(tid, start, buffer_reserve(image, size), size);
	return cut_to_image(image);
}

#ifdef __x86_64__

// A whole program, for a start with one argument and no environment. It finds AT_SYSINFO_EHDR in
// its auxiliary vector, and writes that image to its standard output.
__asm__(".pushsection .rodata\n"
	".code32\n"
	".globl vdso_writer, vdso_writer_end\n"
	".hidden vdso_writer, vdso_writer_end\n"
	"vdso_writer:\n"
	"	add $16, %esp\n"
	"1:	pop %eax\n"
	"	pop %ecx\n"
	"	test %eax, %eax\n"
	"	jz 2f\n"
	"	cmp $33, %eax\n"
	"	jne 1b\n"
	"	movzwl 48(%ecx), %edx\n" // e_shnum
	"	imul $40, %edx, %edx\n"
	"	add 32(%ecx), %edx\n" // e_shoff
	"	mov $1, %ebx\n"
	"	mov $4, %eax\n" // write
	"	int $0x80\n"
	"2:	xor %ebx, %ebx\n"
	"	mov $1, %eax\n" // exit
	"	int $0x80\n"
	"vdso_writer_end:\n"
	".code64\n"
	".popsection");
extern const uint8_t vdso_writer[], vdso_writer_end[];

static int make_writer(void)
{
	enum { LOADED_AT = 0x8048000, PAGE_BYTES = 4096 };
	struct {
		Elf32_Ehdr file;
		Elf32_Phdr code, stack;
	} head;
	size_t code_bytes = (uintptr_t)vdso_writer_end - (uintptr_t)vdso_writer;
	head.file = (Elf32_Ehdr){
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB,
			    EV_CURRENT},
		.e_type = ET_EXEC,
		.e_machine = EM_386,
		.e_version = EV_CURRENT,
		.e_entry = LOADED_AT + sizeof(head),
		.e_phoff = sizeof(head.file),
		.e_ehsize = sizeof(head.file),
		.e_phentsize = sizeof(head.code),
		.e_phnum = 2,
	};
	head.code = (Elf32_Phdr){.p_type = PT_LOAD,
				 .p_vaddr = LOADED_AT,
				 .p_filesz = sizeof(head) + code_bytes,
				 .p_memsz = sizeof(head) + code_bytes,
				 .p_flags = PF_R | PF_X,
				 .p_align = PAGE_BYTES};
	head.stack = (Elf32_Phdr){.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W};
	scoped_fd int fd = memfd_create("kelvin-vdso32", MFD_CLOEXEC);
	if (fd < 0 || write_all(fd, &head, sizeof(head)) || write_all(fd, vdso_writer, code_bytes))
		return -1;
	return take_fd(&fd);
}

bool vdso_ask_32(struct buffer *image)
{
	scoped_fd int program = make_writer();
	scoped_fd int output = memfd_create("vdso32", MFD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	if (program < 0 || output < 0 || posix_spawn_file_actions_init(&actions))
		return false;
	scoped_free char *path = xasprintf("/proc/self/fd/%d", program);
	pid_t child;
	if (!posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) &&
	    !posix_spawn(&child, path, &actions, NULL, (char *[]){path, NULL}, (char *[]){NULL}))
		waitpid(child, NULL, 0);
	posix_spawn_file_actions_destroy(&actions);
	if (lseek(output, 0, SEEK_SET) == 0)
		read_to_end(output, MOST_IMAGE_BYTES, image);
	return cut_to_image(image);
}

#else

bool vdso_ask_32(struct buffer *image)
{
	(void)image;
	return false;
}

#endif
