/* Fibers as libraries other than libc start them: Boost.Context's, and one whose first return
 * address is minicoro's mark.
 * Right answer: boost_fiber > work and marked_fiber > work are whole, and not under main. */
#include "truth.h"

enum { STACK_BYTES = 64 << 10 };

struct transfer {
	void *from, *data;
};

void *make_fcontext(void *top, size_t size, void (*entry)(struct transfer));
struct transfer jump_fcontext(void *to, void *data);

NAMED void work(void)
{
	BURN(spins(0.1 * scale));
}

NAMED void boost_fiber(struct transfer transfer)
{
	work();
	jump_fcontext(transfer.from, NULL);
	abort();
}

NAMED void marked_fiber(void)
{
	work();
	exit(truth_done());
}

int main(int argc, char **argv)
{
	static _Alignas(16) char stack[STACK_BYTES];
	truth_init(argc, argv);
	jump_fcontext(make_fcontext(stack + STACK_BYTES, STACK_BYTES, boost_fiber), NULL);
	__asm__ volatile("mov %0, %%rsp; push %1; jmp marked_fiber"
			 :
			 : "r"(stack + STACK_BYTES), "r"(UINT64_C(0xdeaddeaddeaddead))
			 : "memory");
}
