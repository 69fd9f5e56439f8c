/* Hand-written x86-64 functions whose unwind rules are missing, wrong or out of the copy's reach.
 * Right answer: each NAME is under main > call_NAME, and callback under that of `relay`.
 * Nothing can tell who called `hidden`, which keeps its stack pointer in a variable. */
#include "truth.h"

#define FUNCTION(name, body)                                                                       \
	void name(uint64_t n);                                                                     \
	__asm__(".text\n.p2align 4\n.type " #name ", @function\n" #name ":\n" body                 \
		"\n.size " #name ", . - " #name);                                                  \
	NAMED void call_##name(uint64_t n)                                                         \
	{                                                                                          \
		name(n);                                                                           \
		NO_TAIL();                                                                         \
	}

/* It spoils the frame pointer, and any other way back that a register might show. */
#define SPIN "mov %rdi, %rbp; xor %eax, %eax\n1: imul %rbx, %rbx; dec %rbp; jnz 1b\n"
#define SAVE "push %rbx; push %rbp\n"
#define RESTORE "pop %rbp; pop %rbx; ret\n"

NAMED void callback(uint64_t n)
{
	BURN(n);
}

uint64_t hidden_sp;

FUNCTION(pushes, SAVE "sub $72, %rsp\n" SPIN "add $72, %rsp\n" RESTORE)
/* As the assembly of x264 and FFmpeg does. */
FUNCTION(realigns, SAVE "mov %rsp, %rax; and $-64, %rsp; sub $192, %rsp; mov %rax, 184(%rsp)\n" SPIN
			"mov 184(%rsp), %rsp\n" RESTORE)
FUNCTION(relay, SAVE "sub $24, %rsp; mov %rdi, %rbp; call callback; add $24, %rsp\n" RESTORE)
/* Its rules leave out the pushes, and find what looks like the bottom of a fiber. */
FUNCTION(wrong_rules, ".cfi_startproc\n" SAVE "lea callback(%rip), %rax; push %rax\n" SPIN
		      "pop %rax\n" RESTORE ".cfi_endproc")
/* As OpenSSL's SHA-512 does: the frame's address is *(rsp - 8) + 24. */
FUNCTION(red_zone, ".cfi_startproc\n"
		   "push %rbx; .cfi_adjust_cfa_offset 8; .cfi_offset %rbx, -16\n"
		   "push %rbp; .cfi_adjust_cfa_offset 8; .cfi_offset %rbp, -24\n"
		   "mov %rsp, %rax; .cfi_def_cfa_register %rax\n"
		   "sub $256, %rsp; and $-1024, %rsp; mov %rax, -8(%rsp)\n"
		   ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 24\n" SPIN
		   "mov -8(%rsp), %rsp; .cfi_def_cfa %rsp, 24\n"
		   "pop %rbp; .cfi_adjust_cfa_offset -8\n"
		   "pop %rbx; .cfi_adjust_cfa_offset -8\n"
		   "ret; .cfi_endproc")
/* As in glibc's clone(). */
FUNCTION(rules_end, ".cfi_startproc; nop; .cfi_endproc\n" SAVE SPIN RESTORE)
FUNCTION(hidden, SAVE "mov %rsp, hidden_sp(%rip); and $-256, %rsp; push $0\n" SPIN
		      "mov hidden_sp(%rip), %rsp\n" RESTORE)

/* A reading of the live stack would find another of these. */
int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*call)(uint64_t);
	} kinds[] = {{"pushes", call_pushes},	  {"realigns", call_realigns},
		     {"relay", call_relay},	  {"wrong_rules", call_wrong_rules},
		     {"red_zone", call_red_zone}, {"rules_end", call_rules_end},
		     {"hidden", call_hidden}};
	truth_init(argc, argv);
	for (long round = scaled(1000); round > 0; round--) {
		for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
			kinds[i].call(spins(90e-6));
	}
	return truth_done();
}
