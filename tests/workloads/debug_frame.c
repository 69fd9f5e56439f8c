/* Traps rules that are only in .debug_frame: build it with -g -fno-asynchronous-unwind-tables.
 * Right answer: main -> outer -> leaf has the time. `leaf` has no frame pointer, and takes the size
 * of its frame from an argument, so nothing but its rules leads to its caller. */
#include <stddef.h>
#include <time.h>

#ifdef __x86_64__
#define SP "%rsp"
#define FP "%rbp"
#define COUNT "%rdi"
#define SIZE "%rsi"
#define ARGUMENTS
#else
#define SP "%esp"
#define FP "%ebp"
#define COUNT "%eax"
#define SIZE "%edx"
#define ARGUMENTS __attribute__((regparm(2)))
#endif

enum { FRAME_BYTES = 64 };

ARGUMENTS void leaf(size_t count, size_t frame_bytes);
__asm__(".cfi_sections .debug_frame\n.text\n.globl leaf\n.type leaf, @function\n"
	"leaf:	.cfi_startproc\n"
	"	sub " SIZE ", " SP "; .cfi_adjust_cfa_offset 64\n"
	"	mov " FP ", (" SP "); .cfi_rel_offset " FP ", 0\n"
	"	not " FP "\n"
	"1:	dec " COUNT "; jnz 1b\n"
	"	not " FP "; .cfi_restore " FP "\n"
	"	add " SIZE ", " SP "; .cfi_adjust_cfa_offset -64\n"
	"	ret; .cfi_endproc; .size leaf, . - leaf");

__attribute__((noinline)) void outer(void)
{
	while (clock() < CLOCKS_PER_SEC / 10)
		leaf(5000000, FRAME_BYTES);
}

/* With --gc-sections its rules stay behind at address 0, where they would cover the others. */
void dropped(void)
{
	__asm__(".skip 65536");
}

int main(void)
{
	outer();
	return 0;
}
