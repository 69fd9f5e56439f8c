#include "analysis/calls/target/unwinding.h"

#include "analysis/calls/target/modules.h"
#include "target/runtime/wrapper.h"

// How glibc's struct dl_find_object begins. The headers of this build may be older than it.
struct found_object {
	uint64_t flags;
	void *start, *end, *link_map, *eh_frame;
};

RUNTIME_EXPORT int find_object(void *pc, struct found_object *found) __asm__("_dl_find_object");

enum {
	// An unwinder reads a table at once, so they can be used again after this many.
	TABLES = 128,

	DW_EH_PE_ABSPTR = 0,
	DW_EH_PE_OMIT = 0xff,
	DW_CFA_DEF_CFA = 0x0c,
	DW_CFA_VAL_EXPRESSION = 0x16,
	DW_OP_CONST8U = 0x0e,
	RSP = 7,
	RIP = 16,
};

// An .eh_frame_hdr without an index, and an .eh_frame that covers one byte.
struct eh_tables {
	uint8_t header[4];
	const void *frames;
	struct {
		uint32_t length, id;
		uint8_t version, augmentation, code_alignment, data_alignment, return_register;
		uint8_t padding[3];
	} __attribute__((packed)) cie;
	struct {
		uint32_t length, cie_distance;
		uint64_t start, size;
		uint8_t frame_rule[4], return_rule[4];
		uint64_t return_address;
	} __attribute__((packed)) fde;
	uint32_t terminator;
} __attribute__((packed, aligned(8)));

static int (*find_in_loader)(void *, struct found_object *);

void unwinding_prepare(void)
{
	find_in_loader = symbol_next("_dl_find_object");
}

static struct eh_tables *describe(uintptr_t pc, uintptr_t original, uint32_t pushed_bytes)
{
	static struct eh_tables tables[TABLES];
	static _Atomic unsigned used;
	struct eh_tables *table = &tables[used++ % TABLES];
	*table = (struct eh_tables){
		.header = {1, DW_EH_PE_ABSPTR, DW_EH_PE_OMIT, DW_EH_PE_OMIT},
		.frames = &table->cie,
		.cie = {sizeof(table->cie) - sizeof(uint32_t), 0, 1, 0, 1, 1, RIP},
		.fde = {sizeof(table->fde) - sizeof(uint32_t),
			sizeof(table->cie) + sizeof(uint32_t),
			pc,
			1,
			{DW_CFA_DEF_CFA, RSP, (uint8_t)(pushed_bytes | 0x80),
			 (uint8_t)(pushed_bytes >> 7)},
			{DW_CFA_VAL_EXPRESSION, RIP, 1 + sizeof(uint64_t), DW_OP_CONST8U},
			// The rules of a return address are looked up one byte before it.
			original + 1},
	};
	return table;
}

int find_object(void *pc, struct found_object *found)
{
	if (!find_in_loader)
		unwinding_prepare();
	if (!find_in_loader)
		return -1;
	if (find_in_loader(pc, found) == 0)
		return 0;
	for (size_t i = 0; i < known_module_count; i++) {
		const struct patched *patched = &known_modules[i].patched;
		uint8_t *code = patched->code;
		if (!code || (uint8_t *)pc < code || (uint8_t *)pc >= patched->counters)
			continue;
		const struct plan_origin *origin =
			plan_origin_at(plan_origins(patched->plan), patched->plan->origin_count,
				       (uint64_t)((uint8_t *)pc - code));
		uintptr_t original = patched->bias + origin->address;
		if (find_in_loader((void *)original, found))
			return -1;
		found->eh_frame = describe((uintptr_t)pc, original, origin->pushed_bytes);
		return 0;
	}
	return -1;
}
ONLY_AS(_dl_find_object, "GLIBC_2.35");
