/* Traps code that is moved onto other memory at the same address, as for huge pages. Right answer:
 * main -> outer -> leaf has the time. The arguments are words:
 *   mremap, mmap, writable, shared, memfd   how the code is moved; "writable" never protects it
 *   all      moves the whole segment, and not only the pages of those two functions
 *   fork     works in a child
 *   wait     waits for a line after the move
 *   other    puts other code in the place of `leaf`, which must not get its name
 * Built with -DLIBRARY it is a library with those functions, whose path is then the last word. With
 * "unload", that is closed, and its bytes return to their addresses as a JIT compiler's might. */
#include "truth.h"
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define MOVED NAMED __attribute__((section("moved")))
enum { PAGE = 4096 };

__attribute__((aligned(PAGE))) MOVED void leaf(uint64_t count)
{
	BURN(count);
}

MOVED void outer(uint64_t count)
{
	leaf(count);
	NO_TAIL();
}

/* The linker's own code comes after this, and stays. */
__asm__(".pushsection moved,\"ax\"\n.subsection 1\n.balign 4096\n.popsection");

#ifndef LIBRARY
/* push %rbp; mov %rsp, %rbp; 1: imul %rax, %rax; dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t other_code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x0f, 0xaf, 0xc0,
				     0x48, 0xff, 0xcf, 0x75, 0xf7, 0x5d, 0xc3};
static char **words, *start;
static size_t size = PAGE;

static int given(const char *wanted)
{
	for (char **word = words; *word; word++) {
		if (strcmp(*word, wanted) == 0)
			return 1;
	}
	return 0;
}

static int widen_to_segment(struct dl_phdr_info *file, size_t info_size, void *unused)
{
	(void)info_size, (void)unused;
	for (const ElfW(Phdr) *at = file->dlpi_phdr; at < file->dlpi_phdr + file->dlpi_phnum;
	     at++) {
		uintptr_t first = file->dlpi_addr + at->p_vaddr, end = first + at->p_filesz;
		if (at->p_type != PT_LOAD || (uintptr_t)start < first || (uintptr_t)start >= end)
			continue;
		start = (char *)(first & -PAGE);
		size = ((end + PAGE - 1) & -PAGE) - (uintptr_t)start;
		return 1;
	}
	return 0;
}

static void move(char *copy)
{
	int anonymous = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, runs = PROT_READ | PROT_EXEC;
	if (given("mremap")) {
		/* The kernel reports no mremap, so it is the last step that shows the change. */
		CHECK(mprotect(copy, size, runs | PROT_WRITE) == 0);
		CHECK(mremap(copy, size, size, MREMAP_FIXED | MREMAP_MAYMOVE, start) == start);
	} else if (given("memfd")) {
		int fd = memfd_create("text", 0);
		CHECK(write(fd, copy, size) == (ssize_t)size);
		CHECK(mmap(start, size, runs, MAP_FIXED | MAP_SHARED, fd, 0) == start);
	} else {
		int flags = given("shared") ? anonymous ^ MAP_PRIVATE ^ MAP_SHARED : anonymous;
		CHECK(mmap(start, size, runs | PROT_WRITE, flags, -1, 0) == start);
		usleep(30000); /* so that the collector hears of it before it is filled */
		memcpy(start, copy, size);
	}
	CHECK(given("writable") || mprotect(start, size, runs) == 0);
}

int main(int argc, char **argv)
{
	truth_init(1, argv);
	words = argv;
	void *library = strchr(argv[argc - 1], '/') ? dlopen(argv[argc - 1], RTLD_NOW) : NULL;
	void (*work)(uint64_t) = library ? dlsym(library, "outer") : outer;
	start = library ? dlsym(library, "leaf") : (char *)leaf;
	if (given("all"))
		dl_iterate_phdr(widen_to_segment, NULL);
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(copy, start, size);
	if (given("other"))
		memcpy(memset(copy, 0, size), other_code, sizeof(other_code));
	if (given("other") || given("unload"))
		work = (void (*)(uint64_t))start;
	if (given("unload")) {
		usleep(30000); /* for a sampler that must look for the library */
		dlclose(library);
	}
	move(copy);
	if (given("wait")) {
		puts("ready");
		fflush(stdout);
		getchar();
	}
	if (given("fork") && fork())
		return wait(NULL) < 0;
	double used = 0;
	ADD_CPU(used, work(spins(0.15)));
	truth("cpu", "leaf", used);
	return truth_done();
}
#endif
