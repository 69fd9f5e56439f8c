#include "target/runtime/filters.h"

#include "target/runtime/libc.h"
#include "target/runtime/status.h"
#include "target/shm/channel.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#ifdef __x86_64__
#define OWN_ARCH AUDIT_ARCH_X86_64
#else
#define OWN_ARCH AUDIT_ARCH_AARCH64
#endif

enum { MOST_FILTERS = 64, MOST_STEPS = 2 * BPF_MAXINSNS };
enum inheritance { UNKNOWN, HARMLESS, UNREADABLE };

// Filters are each thread's own. Taking all for the process's errs on the safe side.
static struct seccomp_program {
	const struct sock_filter *steps; // with a count of 0, it forbids all
	unsigned count;
	atomic_bool is_active;
} filters[MOST_FILTERS];
static struct sock_filter steps[MOST_STEPS];
static atomic_uint filter_count, step_count;
static _Atomic enum inheritance inherited;
static atomic_bool is_strict;

static long count_filters(void)
{
	long count = status_number("Seccomp_filters");
	// Before Linux 5.9 there is only the mode.
	return count < 0 ? status_number("Seccomp") > 0 : count;
}

// Filters from before the exec cannot be read. Those that the collector has too are taken to be
// harmless, and any more to forbid everything.
static enum inheritance inheritance(void)
{
	if (inherited == UNKNOWN) {
		long count = count_filters();
		// The channel's name ends in the collector's own count.
		const char *dash = strrchr(libc_variable(CHANNEL_VARIABLE) ?: "", '-');
		inherited = count > (dash ? leading_number(dash + 1) : 0) ? UNREADABLE : HARMLESS;
	}
	return inherited;
}

static uint32_t calculate(uint16_t operation, uint32_t a, uint32_t b)
{
	switch (operation) {
	case BPF_ADD:
		return a + b;
	case BPF_SUB:
		return a - b;
	case BPF_MUL:
		return a * b;
	case BPF_DIV:
		return a / b;
	case BPF_AND:
		return a & b;
	case BPF_OR:
		return a | b;
	case BPF_XOR:
		return a ^ b;
	case BPF_LSH:
		return a << b % 32;
	case BPF_RSH:
		return a >> b % 32;
	default:
		return -a;
	}
}

static uint32_t distance_of(struct sock_filter jump, uint32_t a, uint32_t b)
{
	uint16_t test = BPF_OP(jump.code);
	bool holds = test == BPF_JEQ   ? a == b
		     : test == BPF_JGT ? a > b
		     : test == BPF_JGE ? a >= b
				       : a & b;
	return test == BPF_JA ? jump.k : holds ? jump.jt : jump.jf;
}

static uint32_t load(struct sock_filter step, const struct seccomp_data *call,
		     const uint32_t *memory)
{
	uint32_t word = 0;
	switch (BPF_MODE(step.code)) {
	case BPF_ABS:
		if (step.k <= sizeof(*call) - sizeof(word))
			memcpy(&word, (const char *)call + step.k, sizeof(word));
		return word;
	case BPF_MEM:
		return memory[step.k % BPF_MEMWORDS];
	case BPF_LEN:
		return sizeof(*call);
	default:
		return step.k;
	}
}

// Runs classic BPF, which the kernel may not have checked yet.
static uint32_t verdict_of(const struct seccomp_program *filter, const struct seccomp_data *call)
{
	uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
	for (size_t at = 0; at < filter->count; at++) {
		struct sock_filter step = filter->steps[at];
		uint16_t kind = BPF_CLASS(step.code);
		uint32_t operand = BPF_SRC(step.code) == BPF_X ? x : step.k;
		if (kind == BPF_RET)
			return BPF_RVAL(step.code) == BPF_A ? a : step.k;
		if (kind == BPF_ALU && BPF_OP(step.code) == BPF_DIV && !operand)
			break;
		if (kind == BPF_ALU)
			a = calculate(BPF_OP(step.code), a, operand);
		else if (kind == BPF_JMP)
			at += distance_of(step, a, operand);
		else if (kind == BPF_LD || kind == BPF_LDX)
			*(kind == BPF_LD ? &a : &x) = load(step, call, memory);
		else if (kind == BPF_ST || kind == BPF_STX)
			memory[step.k % BPF_MEMWORDS] = kind == BPF_ST ? a : x;
		else if (BPF_MISCOP(step.code) == BPF_TAX)
			x = a;
		else
			a = x;
	}
	return SECCOMP_RET_KILL;
}

static bool allows(const struct seccomp_program *filter, long number, const long words[static 6])
{
	struct seccomp_data call = {(int)number, OWN_ARCH, (uintptr_t)kernel_call};
	memcpy(call.args, words, sizeof(call.args));
	uint32_t action = verdict_of(filter, &call) & SECCOMP_RET_ACTION_FULL;
	return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}

bool filters_allow(long number, const long words[static 6])
{
	unsigned count = filter_count;
	if (inheritance() == UNREADABLE || count > MOST_FILTERS)
		return false;
	for (unsigned i = 0; i < count; i++) {
		if (filters[i].is_active && !allows(&filters[i], number, words))
			return false;
	}
	return true;
}

bool filters_exist(void)
{
	bool exist = inheritance() == UNREADABLE;
	for (unsigned i = 0; !exist && i < filter_count; i++)
		exist = i == MOST_FILTERS || filters[i].is_active;
	return exist;
}

bool filters_allow_clock(void)
{
	return !atomic_load_explicit(&is_strict, memory_order_relaxed);
}

unsigned filters_add(const struct sock_fprog *filter)
{
	inheritance();
	struct seccomp_program added = {0};
	unsigned first = filter ? atomic_fetch_add(&step_count, filter->len) : MOST_STEPS;
	if (first < MOST_STEPS && filter->len <= MOST_STEPS - first)
		added = (struct seccomp_program){
			memcpy(&steps[first], filter->filter, filter->len * sizeof(*steps)),
			filter->len};
	// This is the last moment for what the filter is about to forbid.
	if (filter && stop_own_signals && !allows(&added, SYS_rt_sigreturn, (long[6]){0}))
		stop_own_signals();
	if (map_records_ahead && !allows(&added, SYS_mremap, (long[6]){[3] = MREMAP_MAYMOVE}))
		map_records_ahead();
	is_strict = !filter;
	unsigned number = filter_count++;
	if (number < MOST_FILTERS) {
		filters[number] = added;
		filters[number].is_active = true;
	}
	return number;
}

void filters_withdraw(unsigned number)
{
	is_strict = false;
	if (number < MOST_FILTERS)
		filters[number].is_active = false;
}
