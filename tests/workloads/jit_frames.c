/* Traps JIT code without a frame pointer. Right answer: each piece of code that a truth line names
 * is called by main -> run_jit, and `decoy` calls none of them.
 *   small, large   take turns at one address, in stretches shorter than the collector's polls. Only
 *                  the jitdump's rules give their frames. `large` has its header first, and moves.
 *   successor      then takes that address, but its record comes last, as from a buffer.
 *   wrapped        is a native function, called through a trampoline like CPython's.
 *   lengthy        has no rules, and its return is far from its loop. */
#include "truth.h"
#include <string.h>
#include <sys/mman.h>

#define CODE(name, text)                                                                           \
	extern const uint8_t name[], name##_end[];                                                 \
	__asm__(".pushsection .rodata\n" #name ":" text "\n" #name "_end:\n.popsection")
#define LOOP "1: imul %rax, %rax; dec %rdi; jnz 1b;"

CODE(sized, "sub %rsi, %rsp; not %rbp;" LOOP "not %rbp; add %rsi, %rsp; ret");
CODE(framed, "push %rbp; mov %rsp, %rbp; sub $112, %rsp; mov %rsi, 96(%rsp);" LOOP "leave; ret");
CODE(trampoline, "sub $8, %rsp; call *%rsi; add $8, %rsp; ret");
CODE(distant, "push %rbp; mov $1, %ebp;" LOOP ".rept 1000; nop; .endr; pop %rbp; ret");

enum { TURNS = 5 };
static int dump;
static uint64_t code_index;

static void put(const void *bytes, size_t size)
{
	CHECK(write(dump, bytes, size) == (ssize_t)size);
}

static void open_dump(void)
{
	char path[64];
	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	CHECK((dump = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600)) >= 0);
	uint64_t header[] = {0x14a695444, 40 | 62ull << 32, (uint64_t)getpid() << 32, 0, 0};
	put(header, sizeof(header));
	CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump, 0) != MAP_FAILED);
}

static void put_rules_of_sized(uint8_t frame_bytes, int is_header_first)
{
	int32_t size = sized_end - sized, lead = is_header_first ? 20 : 0;
	uint8_t header[20] = {1, 0x1b, 0x03, 0x3b};
	uint8_t cie[24] = {20, 0, 0,	0,  0, 0,    0,	   0, 1, 'z',  'R',
			   0,  1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1};
	int32_t fde[] = {24, 28, -((size + 7) & -8) - lead - 32, size};
	uint8_t program[12] = {0, 0x43, 0x0e, 8 + frame_bytes, 0x07, 6, 0x40 + size - 4, 0x0e, 8};
	uint64_t record[] = {4 | 112ull << 32, clock_ns(CLOCK_MONOTONIC), 72, 20, 72};
	put(record, sizeof(record));
	put(header, lead);
	put(cie, sizeof(cie));
	put(fde, sizeof(fde));
	put(program, sizeof(program));
	put(header, sizeof(header) - lead);
}

static void put_load(uint8_t *entry, size_t size, const char *name, int64_t time_ns)
{
	uint64_t at = (uint64_t)entry, whole = 56 + strlen(name) + 1 + size;
	uint64_t load[] = {whole << 32, time_ns, getpid(), at, at, size, ++code_index};
	put(load, sizeof(load));
	put(name, strlen(name) + 1);
	put(entry, size);
}

static void put_move(uint8_t *from, uint8_t *to, size_t size)
{
	uint64_t move[] = {1 | 64ull << 32,
			   clock_ns(CLOCK_MONOTONIC),
			   getpid(),
			   (uint64_t)to,
			   (uint64_t)from,
			   (uint64_t)to,
			   size,
			   code_index};
	put(move, sizeof(move));
	memcpy(to, from, size);
}

#define LOAD(entry, code, name)                                                                    \
	put_load(memcpy(entry, code, code##_end - code), code##_end - code, name,                  \
		 clock_ns(CLOCK_MONOTONIC))

NAMED void run_jit(uint8_t *entry, double duration, uint64_t argument)
{
	void (*function)(uint64_t, uint64_t);
	memcpy(&function, &entry, sizeof(function));
	function(spins(duration) | 1, argument);
	NO_TAIL();
}

NAMED void wrapped(uint64_t count)
{
	BURN(count);
}

NAMED uint64_t return_address(void)
{
	return (uint64_t)__builtin_return_address(0);
}

NAMED uint64_t decoy(uint64_t (*function)(void))
{
	uint64_t address = function();
	KEEP(address);
	return address;
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	uint8_t *entry = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(entry != MAP_FAILED);
	open_dump();
	double small = 0, large = 0, successor = 0, inside = 0, lengthy = 0;
	for (int turn = 0; turn < TURNS; turn++) {
		put_rules_of_sized(32, 0);
		LOAD(entry, sized, "small");
		ADD_CPU(small, run_jit(entry, 0.02, 32));
		put_rules_of_sized(96, 1);
		LOAD(entry, sized, "large");
		ADD_CPU(large, run_jit(entry, 0.02, 96));
	}
	put_move(entry, entry + 128, sized_end - sized);
	ADD_CPU(large, run_jit(entry + 128, 0.1, 96));

	int64_t replaced_ns = clock_ns(CLOCK_MONOTONIC);
	memcpy(entry, framed, framed_end - framed);
	ADD_CPU(successor, run_jit(entry, 0.1, decoy(return_address)));
	put_load(entry, framed_end - framed, "successor", replaced_ns);

	LOAD(entry + 256, trampoline, "trampoline");
	ADD_CPU(inside, run_jit(entry + 256, 0.1, (uint64_t)wrapped));
	LOAD(entry + 512, distant, "lengthy");
	ADD_CPU(lengthy, run_jit(entry + 512, 0.1, 0));

	truth("cpu", "small", small);
	truth("cpu", "large", large);
	truth("cpu", "successor", successor);
	truth("cpu", "wrapped", inside);
	truth("cpu", "lengthy", lengthy);
	return truth_done();
}
