#include "analysis/calls/target/loader.h"

#include "analysis/calls/call_counts.h"
#include "analysis/calls/target/memory.h"
#include "base/macros.h"
#include "target/runtime/symbols.h"

#include <string.h>

enum { FUNCTION_ALIGNMENT = 16, REP = 0xf3, RET = 0xc3, CALL_REL32 = 0xe8, JMP_REL32 = 0xe9 };
// Several times the length of musl's.
enum { MOST_DLOPEN_BYTES = 8 << 10 };

struct far_jump {
	uint8_t instruction[6]; // jmp *0(%rip)
	void (*target)(void);
} __attribute__((packed));

// How musl's record of a module begins.
struct musl_module {
	struct link_map shown;
	const Elf64_Phdr *headers;
	int header_count;
};

// musl calls its hook with a lock held that dl_iterate_phdr would wait for, so once that is watched
// its list is read directly.
static const struct r_debug *watched_musl;
static void (*musl_changed)(void);

static void visit_musl_list(module_visitor *visit, void *context)
{
	for (const struct link_map *next = watched_musl->r_map; next; next = next->l_next) {
		const struct musl_module *module = (const void *)next;
		struct dl_phdr_info info = {next->l_addr, next->l_name, module->headers,
					    (Elf64_Half)module->header_count};
		if (visit(&info, sizeof(info), context))
			return;
	}
}

void loader_visit_modules(module_visitor *visit, void *context)
{
	if (watched_musl) {
		visit_musl_list(visit, context);
		return;
	}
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
	// gcc before version 8 puts a prefix on it.
	const uint8_t *last = code + (*code == REP), *next = last + 1;
	while (*next == 0x66 || *next == 0x2e)
		next++;
	bool is_padding = (next[0] == 0x0f && next[1] == 0x1f) ||
			  memcmp(next, "\xcc\xcc\xcc\xcc", 4) == 0 ||
			  memcmp(next, "\x90\x90\x90\x90", 4) == 0;
	return *last == RET && is_padding ? code : NULL;
}

// A jump to `target` that a near one at `place` can reach; or NULL.
static uint8_t *relay_near(const uint8_t *place, void (*target)(void))
{
	struct address_range near = {(uintptr_t)place, (uintptr_t)place + PATCH_BYTES};
	uint8_t *relay = memory_reserve_near(near, COUNTER_PAGE_BYTES);
	struct address_range range = {(uintptr_t)relay, (uintptr_t)relay + sizeof(struct far_jump)};
	if (!relay || !memory_protect(range, PROT_READ | PROT_WRITE))
		return NULL;
	*(struct far_jump *)relay = (struct far_jump){{0xff, 0x25}, target};
	return memory_protect(range, PROT_READ | PROT_EXEC) ? relay : NULL;
}

static bool redirect(uint8_t *place, uint8_t opcode, void (*target)(void))
{
	struct address_range patch = {(uintptr_t)place, (uintptr_t)place + PATCH_BYTES};
	uint8_t *relay = relay_near(place, target);
	if (!relay || !memory_protect(patch, PROT_READ | PROT_WRITE | PROT_EXEC))
		return false;
	write_jump(place, opcode, relay);
	return memory_protect(patch, PROT_READ | PROT_EXEC);
}

struct musl_survey {
	const struct musl_module *next;
	bool differs; // the list is not laid out as expected
	uint8_t *dlopen, *code_end;
};

static int survey_module(struct dl_phdr_info *info, size_t size, void *context)
{
	(void)size;
	struct musl_survey *survey = context;
	const struct musl_module *module = survey->next;
	survey->differs = !module || module->headers != info->dlpi_phdr ||
			  module->header_count != info->dlpi_phnum;
	if (survey->differs)
		return 1;
	survey->next = (const void *)module->shown.l_next;
	for (size_t i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &info->dlpi_phdr[i];
		uintptr_t start = info->dlpi_addr + segment->p_vaddr;
		if (segment->p_type == PT_LOAD &&
		    (uintptr_t)survey->dlopen - start < segment->p_filesz)
			survey->code_end = (uint8_t *)(start + segment->p_filesz);
	}
	return 0;
}

static void in_place_of_musl_hook(void)
{
	musl_changed();
	((void (*)(void))watched_musl->r_brk)();
}

// Built for size, musl's hook is one byte with no padding. So dlopen's calls to it are changed.
static bool watch_musl(void (*changed)(void), const struct r_debug *state)
{
	struct musl_survey survey = {(const void *)state->r_map,
				     .dlopen = symbol_of_libc("dlopen")};
	loader_visit_modules(survey_module, &survey);
	if (survey.differs || !survey.code_end)
		return false;
	watched_musl = state;
	musl_changed = changed;
	size_t length = MIN((size_t)(survey.code_end - survey.dlopen), (size_t)MOST_DLOPEN_BYTES);
	bool is_watched = false;
	for (size_t at = 0; at + PATCH_BYTES <= length; at++) {
		uint8_t *call = survey.dlopen + at;
		int32_t distance;
		memcpy(&distance, call + 1, sizeof(distance));
		if (*call != CALL_REL32 ||
		    (uintptr_t)call + PATCH_BYTES + (uintptr_t)distance != state->r_brk)
			continue;
		if (!redirect(call, CALL_REL32, in_place_of_musl_hook))
			return false;
		is_watched = true;
	}
	return is_watched;
}

bool loader_watch(void (*changed)(void), const struct r_debug **state)
{
	loader_visit_modules(find_state, state);
	if (!*state)
		return false;
	if (!libc_is_glibc())
		return watch_musl(changed, *state);
	uint8_t *hook = find_lone_return((uint8_t *)(*state)->r_brk);
	return hook && redirect(hook, JMP_REL32, changed);
}
