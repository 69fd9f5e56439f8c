#include "analysis/calls/target/patch.h"

#include "analysis/calls/target/count.h"
#include "analysis/calls/target/memory.h"
#include "base/macros.h"

#include <sys/syscall.h>
#include <unistd.h>

#define SUCCEEDED COUNT_FAILURES

static struct address_range range_of(const struct dl_phdr_info *module, const Elf64_Phdr *segment)
{
	uint64_t start = module->dlpi_addr + segment->p_vaddr;
	return (struct address_range){start, start + segment->p_memsz};
}

static struct address_range extent_of(const struct dl_phdr_info *module)
{
	struct address_range extent = {UINT64_MAX, 0};
	for (size_t i = 0; i < module->dlpi_phnum; i++) {
		struct address_range range = range_of(module, &module->dlpi_phdr[i]);
		if (module->dlpi_phdr[i].p_type == PT_LOAD)
			extent = (struct address_range){MIN(extent.start, range.start),
							MAX(extent.end, range.end)};
	}
	return extent;
}

static bool is_readable_code(const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && (segment->p_flags & PF_X) && (segment->p_flags & PF_R);
}

static bool is_as_planned(const struct dl_phdr_info *module, const struct plan_patch *patch)
{
	uint64_t address = module->dlpi_addr + patch->address;
	for (size_t i = 0; i < module->dlpi_phnum; i++) {
		struct address_range range = range_of(module, &module->dlpi_phdr[i]);
		if (is_readable_code(&module->dlpi_phdr[i]) && address >= range.start &&
		    address + PATCH_BYTES <= range.end)
			return memcmp((const void *)address, patch->before, PATCH_BYTES) == 0;
	}
	return false;
}

// The code stays executable, for the sake of libc's own.
static bool set_writable(const struct dl_phdr_info *module, bool writable)
{
	bool done = true;
	for (size_t i = 0; i < module->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &module->dlpi_phdr[i];
		if (is_readable_code(segment) && !(segment->p_flags & PF_W))
			done &= memory_protect(range_of(module, segment),
					       PROT_READ | PROT_EXEC | (writable ? PROT_WRITE : 0));
	}
	return done;
}

// A moved call pushes a return address that a shadow stack would not have.
static bool has_shadow_stack(void)
{
	uint64_t pointer = 0; // the instruction does nothing where there is none
	__asm__ volatile("rdsspq %0" : "+r"(pointer));
	return pointer;
}

static char *append_hex(char *text, uint64_t number)
{
	if (number >> 4)
		text = append_hex(text, number >> 4);
	*text = "0123456789abcdef"[number & 0xf];
	return text + 1;
}

static bool fix_up(const struct patched *patched, uint8_t *code, const struct plan_fixup *fixup)
{
	uint8_t *at = code + fixup->position;
	uint64_t address = patched->bias + (uint64_t)fixup->address;
	if (fixup->is_absolute) {
		memcpy(at, &address, sizeof(address));
		return true;
	}
	int64_t distance = (int64_t)(address - (uintptr_t)at - sizeof(int32_t));
	memcpy(at, &distance, sizeof(int32_t));
	return distance == (int32_t)distance;
}

// The code goes into a file whose name holds the plan and the module's bias: the collector sees the
// name in the mapping, and so can walk stacks through it. It is never writable and executable at
// once.
static enum count_failure lay_code(const struct patched *patched, uint8_t *code, uint32_t plan_id)
{
	const struct plan_header *plan = patched->plan;
	size_t size = whole_pages(plan->code_bytes);
	char name[64] = TRAMPOLINES_NAME;
	char *end = append_hex(name + strlen(TRAMPOLINES_NAME), plan_id);
	*end = '-';
	append_hex(end + 1, patched->bias);
	scoped_memory_file int fd = memory_file(name, size);
	if (fd < 0 || !memory_map(code, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd))
		return COUNT_NO_MEMORY;
	memcpy(code, plan_origins(plan) + plan->origin_count, plan->code_bytes);
	*(void (**)(void))code = kelvin_count_call;
	for (size_t i = 0; i < plan->fixup_count; i++) {
		if (!fix_up(patched, code, &plan_fixups(plan)[i]))
			return COUNT_NO_ROOM;
	}
	return memory_map(code, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd)
		       ? SUCCEEDED
		       : COUNT_CODE_PROTECTED;
}

static enum count_failure rewrite(const struct patched *patched, const struct dl_phdr_info *module)
{
	bool writable = set_writable(module, true);
	for (size_t i = 0; writable && i < patched->plan->patch_count; i++) {
		const struct plan_patch *patch = &plan_patches(patched->plan)[i];
		write_jump((uint8_t *)(patched->bias + patch->address), patch->opcode,
			   patched->code + patch->position);
	}
	set_writable(module, false);
	return writable ? SUCCEEDED : COUNT_CODE_PROTECTED;
}

// The module's own code changes last, so that any failure leaves it as it was.
static enum count_failure install(struct patched *patched, const struct dl_phdr_info *module,
				  uint32_t plan_id, int counters_fd)
{
	const struct plan_header *plan = patched->plan;
	if (has_shadow_stack())
		return COUNT_SHADOW_STACK;
	for (size_t i = 0; i < plan->patch_count; i++) {
		if (!is_as_planned(module, &plan_patches(plan)[i]))
			return COUNT_CODE_DIFFERS;
	}
	size_t code_bytes = whole_pages(plan->code_bytes);
	uint8_t *code = memory_reserve_near(extent_of(module), code_bytes + plan->counter_bytes);
	if (!code)
		return COUNT_NO_ROOM;
	patched->counters = code + code_bytes;
	patched->code = code;
	if (counters_fd < 0 ||
	    !memory_map(patched->counters, plan->counter_bytes, PROT_READ | PROT_WRITE,
			MAP_SHARED | MAP_FIXED, counters_fd))
		return COUNT_NO_MEMORY;
	enum count_failure failure = lay_code(patched, code, plan_id);
	return failure == SUCCEEDED ? rewrite(patched, module) : failure;
}

int patch_module(struct patched *patched, const struct dl_phdr_info *module, uint32_t plan_id,
		 int plan_fd, const struct board *board, enum count_failure *failure)
{
	*failure = COUNT_NO_MEMORY;
	patched->bias = module->dlpi_addr;
	patched->plan_bytes = (size_t)syscall(SYS_lseek, plan_fd, 0L, SEEK_END);
	patched->plan = (const void *)memory_map(NULL, patched->plan_bytes, PROT_READ, MAP_PRIVATE,
						 plan_fd);
	if (!patched->plan)
		return -1;
	count_prepare(board, patched->plan->shard_count);
	int counters_fd = memory_file(COUNTERS_NAME, patched->plan->counter_bytes);
	*failure = install(patched, module, plan_id, counters_fd);
	if (*failure == SUCCEEDED)
		return counters_fd;
	memory_file_close(&counters_fd);
	patched_release(patched);
	return -1;
}

void patched_release(struct patched *patched)
{
	uint8_t *code = atomic_exchange(&patched->code, NULL);
	if (code)
		memory_unmap(code,
			     whole_pages(patched->plan->code_bytes) + patched->plan->counter_bytes);
	memory_unmap(patched->plan, patched->plan_bytes);
	patched->plan = NULL;
}
