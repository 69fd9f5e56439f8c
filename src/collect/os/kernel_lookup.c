// A BPF program prints the address with the kernel's own "%pS". It is attached to nothing, and runs
// only when it is asked to.
#include "collect/os/kernel_lookup.h"

#include "base/cleanup.h"
#include "base/intern.h"
#include "base/macros.h"
#include "base/text.h"

#include <errno.h>
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <sys/mman.h>
#include <sys/syscall.h>

// Of the kernel's interface, and newer than the oldest headers that Kelvin is built with.
enum {
	COMMAND_FREEZE_MAP = 22,
	MAP_IS_CONSTANT = 1 << 7,
	MAP_CAN_BE_MAPPED = 1 << 10,
	SOURCE_MAP_VALUE = 2,
	HELPER_SNPRINTF = 165,
};

enum { TAG_DIGITS = 16 };

// What the collector and the program share.
struct exchange {
	uint64_t address;
	char text[1016];
};

struct kernel_lookup {
	int program_fd;
	struct exchange *exchange;
	VEC(struct kernel_symbol) known; // by address
	struct intern_pool names;
};

// The kernel wants zeros in all that a command does not use, which a union's initializer need not
// give.
static union bpf_attr blank_attr(void)
{
	static const union bpf_attr blank;
	return blank;
}

static int call_bpf(int command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static int make_value(uint32_t bytes, uint32_t flags)
{
	union bpf_attr attr = blank_attr();
	attr.map_type = BPF_MAP_TYPE_ARRAY;
	attr.key_size = sizeof(uint32_t);
	attr.value_size = bytes;
	attr.max_entries = 1;
	attr.map_flags = flags;
	return call_bpf(BPF_MAP_CREATE, &attr);
}

static int make_format(void)
{
	static const char format[] = "%pS";
	static const uint32_t key;
	scoped_fd int fd = make_value(sizeof(format), MAP_IS_CONSTANT);
	union bpf_attr update = blank_attr(), freeze = blank_attr();
	update.map_fd = freeze.map_fd = (uint32_t)fd;
	update.key = (uintptr_t)&key;
	update.value = (uintptr_t)format;
	if (fd < 0 || call_bpf(BPF_MAP_UPDATE_ELEM, &update) ||
	    call_bpf(COMMAND_FREEZE_MAP, &freeze))
		return -1;
	return take_fd(&fd);
}

static int load_program(int exchange_fd, int format_fd)
{
	const uint8_t point = BPF_LD | BPF_DW, set = BPF_ALU64 | BPF_MOV | BPF_K;
	// snprintf(text, sizeof(text), format, &address, sizeof(address))
	const struct bpf_insn code[] = {
		{point, BPF_REG_1, SOURCE_MAP_VALUE, .imm = exchange_fd},
		{.imm = offsetof(struct exchange, text)},
		{set, BPF_REG_2, .imm = sizeof((struct exchange){0}.text)},
		{point, BPF_REG_3, SOURCE_MAP_VALUE, .imm = format_fd},
		{.imm = 0},
		{point, BPF_REG_4, SOURCE_MAP_VALUE, .imm = exchange_fd},
		{.imm = offsetof(struct exchange, address)},
		{set, BPF_REG_5, .imm = sizeof(uint64_t)},
		{BPF_JMP | BPF_CALL, .imm = HELPER_SNPRINTF},
		{BPF_JMP | BPF_EXIT},
	};
	union bpf_attr attr = blank_attr();
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = COUNT_OF(code);
	attr.license = (uintptr_t) "Dual MIT/GPL";
	strcpy(attr.prog_name, "kelvin_symbols");
	return call_bpf(BPF_PROG_LOAD, &attr);
}

// Leaves "NAME+0xOFFSET/0xSIZE [MODULE]" in the exchange, or only a number if it has no name.
static bool ask(struct kernel_lookup *lookup, uint64_t address)
{
	static const uint8_t packet[ETH_ZLEN];
	union bpf_attr attr = blank_attr();
	attr.test.prog_fd = (uint32_t)lookup->program_fd;
	attr.test.data_in = (uintptr_t)packet;
	attr.test.data_size_in = sizeof(packet);
	lookup->exchange->address = address;
	return TEMP_FAILURE_RETRY(call_bpf(BPF_PROG_TEST_RUN, &attr)) == 0 &&
	       attr.test.retval - 1 < sizeof(lookup->exchange->text);
}

struct kernel_lookup *kernel_lookup_open(void)
{
	scoped_fd int exchange_fd = make_value(sizeof(struct exchange), MAP_CAN_BE_MAPPED);
	scoped_fd int format_fd = exchange_fd < 0 ? -1 : make_format();
	scoped_fd int program_fd = format_fd < 0 ? -1 : load_program(exchange_fd, format_fd);
	if (program_fd < 0)
		return NULL;
	void *exchange = mmap(NULL, sizeof(struct exchange), PROT_READ | PROT_WRITE, MAP_SHARED,
			      exchange_fd, 0);
	if (exchange == MAP_FAILED)
		return NULL;
	struct kernel_lookup *lookup =
		xmemdup(&(struct kernel_lookup){take_fd(&program_fd), exchange}, sizeof(*lookup));
	if (!ask(lookup, 0))
		kernel_lookup_free(take_pointer(&lookup));
	return lookup;
}

void kernel_lookup_free(struct kernel_lookup *lookup)
{
	if (!lookup)
		return;
	munmap(lookup->exchange, sizeof(struct exchange));
	close(lookup->program_fd);
	vec_deinit(&lookup->known);
	intern_pool_deinit(&lookup->names);
	free(lookup);
}

// The kernel's list puts these in a module "bpf", but it does not say so when it prints them.
static bool is_loaded_bpf(const char *name)
{
	if (starts_with(name, "bpf_trampoline_"))
		return strspn(name + strlen("bpf_trampoline_"), "0123456789");
	return starts_with(name, "bpf_prog_") &&
	       strspn(name + strlen("bpf_prog_"), "0123456789abcdef") == TAG_DIGITS;
}

static bool read_answer(struct kernel_lookup *lookup, uint64_t address,
			struct kernel_symbol *symbol)
{
	char *rest = lookup->exchange->text;
	const char *name = strsep(&rest, "+");
	if (!rest)
		return false;
	uint64_t offset = strtoull(rest, &rest, 16);
	uint64_t size = *rest == '/' ? strtoull(rest + 1, &rest, 16) : 0;
	if (offset >= MIN(size, (uint64_t)KERNEL_FUNCTION_MOST_BYTES))
		return false;
	strsep(&rest, "[");
	const char *module = rest ? strsep(&rest, "]") : is_loaded_bpf(name) ? "bpf" : "vmlinux";
	*symbol = (struct kernel_symbol){
		address - offset, MIN(size, (uint64_t)KERNEL_FUNCTION_MOST_BYTES),
		intern_string(&lookup->names, name), intern_string(&lookup->names, module)};
	return true;
}

bool kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address,
			struct kernel_symbol *symbol)
{
	size_t next = vec_count_at_most(&lookup->known, start, address);
	if (next) {
		*symbol = lookup->known.items[next - 1];
		if (address - symbol->start < symbol->size)
			return true;
	}
	if (!ask(lookup, address) || !read_answer(lookup, address, symbol))
		return false;
	size_t place = vec_count_at_most(&lookup->known, start, symbol->start);
	size_t later = vec_push(&lookup->known, *symbol) - place;
	memmove(lookup->known.items + place + 1, lookup->known.items + place,
		later * sizeof(*symbol));
	lookup->known.items[place] = *symbol;
	return true;
}
