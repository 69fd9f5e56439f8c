#include "analysis/calls/target/loader.h"

#include "analysis/calls/call_counts.h"
#include "analysis/calls/target/memory.h"
#include "target/runtime/symbols.h"

#include <string.h>

enum { FUNCTION_ALIGNMENT = 16, RET = 0xc3, JMP_REL32 = 0xe9 };

struct far_jump {
	uint8_t instruction[6]; // jmp *0(%rip)
	void (*target)(void);
} __attribute__((packed));

void loader_visit_modules(module_visitor *visit, void *context)
{
	static typeof(dl_iterate_phdr) *iterate;
	if (!iterate)
		iterate = symbol_of_libc("dl_iterate_phdr");
	if (iterate)
		iterate(visit, context);
}

// The program comes first. Its _r_debug may be a copy that the loader does not keep up.
static int find_state(struct dl_phdr_info *program, size_t size, void *state)
{
	(void)size;
	for (size_t i = 0; i < program->dlpi_phnum; i++) {
		if (program->dlpi_phdr[i].p_type != PT_DYNAMIC)
			continue;
		const Elf64_Dyn *entry =
			(const void *)(program->dlpi_addr + program->dlpi_phdr[i].p_vaddr);
		for (; entry->d_tag != DT_NULL; entry++) {
			if (entry->d_tag == DT_DEBUG)
				*(const struct r_debug **)state = (const void *)entry->d_un.d_ptr;
		}
	}
	return 1;
}

// The return of an empty function that padding follows; NULL if the code is anything else.
static uint8_t *find_lone_return(uint8_t *code)
{
	if ((uintptr_t)code % FUNCTION_ALIGNMENT)
		return NULL;
	if (memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0) // endbr64
		code += 4;
	const uint8_t *next = code + 1;
	while (*next == 0x66 || *next == 0x2e)
		next++;
	bool is_padding = (next[0] == 0x0f && next[1] == 0x1f) ||
			  memcmp(next, "\xcc\xcc\xcc\xcc", 4) == 0 ||
			  memcmp(next, "\x90\x90\x90\x90", 4) == 0;
	return *code == RET && is_padding ? code : NULL;
}

bool loader_watch(void (*changed)(void), const struct r_debug **state)
{
	// musl calls its hook with a lock held that dl_iterate_phdr would wait for.
	if (!libc_is_glibc())
		return false;
	loader_visit_modules(find_state, state);
	uint8_t *hook = *state ? find_lone_return((uint8_t *)(*state)->r_brk) : NULL;
	struct address_range patch = {(uintptr_t)hook, (uintptr_t)hook + PATCH_BYTES};
	uint8_t *relay = hook ? memory_reserve_near(patch, COUNTER_PAGE_BYTES) : NULL;
	struct address_range relay_range = {(uintptr_t)relay,
					    (uintptr_t)relay + sizeof(struct far_jump)};
	if (!relay || !memory_protect(relay_range, PROT_READ | PROT_WRITE))
		return false;
	*(struct far_jump *)relay = (struct far_jump){{0xff, 0x25}, changed};
	if (!memory_protect(relay_range, PROT_READ | PROT_EXEC) ||
	    !memory_protect(patch, PROT_READ | PROT_WRITE | PROT_EXEC))
		return false;
	write_jump(hook, JMP_REL32, relay);
	return memory_protect(patch, PROT_READ | PROT_EXEC);
}
