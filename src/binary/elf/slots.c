#include "binary/elf/slots.h"

#include "base/macros.h"

#include <elf.h>

enum { MOST_DYNAMIC_ENTRIES = 4096, MOST_RELOCATIONS = 1 << 20 };

void elf_slots_deinit(struct elf_slots *slots)
{
	map_deinit(&slots->symbol_by_slot);
}

// Linkers put the relocations that name a symbol last, after what may be millions of others.
static void add_relocations(struct elf_slots *slots, uint64_t address, uint64_t bytes)
{
	scoped_vec VEC(Elf64_Rela) table = {0};
	vec_resize(&table, MIN(MIN(bytes, slots->image->size) / sizeof(Elf64_Rela),
			       (uint64_t)MOST_RELOCATIONS));
	size_t size = table.count * sizeof(Elf64_Rela);
	if (!elf_image_read(slots->image, address + bytes - size, table.items, size))
		return;
	vec_for_each(relocation, &table) {
		uint32_t symbol = ELF64_R_SYM(relocation->r_info);
		if (symbol && symbol != MAP_NONE)
			map_put(&slots->symbol_by_slot, relocation->r_offset, symbol);
	}
}

static void load(struct elf_slots *slots)
{
	uint64_t values[DT_JMPREL + 1] = {0};
	struct elf_range dynamic = slots->image->dynamic;
	Elf64_Dyn entry;
	for (size_t i = 0; i < MIN(dynamic.size / sizeof(entry), (size_t)MOST_DYNAMIC_ENTRIES);
	     i++) {
		if (elf_image_read(slots->image, dynamic.address + i * sizeof(entry), &entry,
				   sizeof(entry)) &&
		    (uint64_t)entry.d_tag < COUNT_OF(values))
			values[entry.d_tag] = entry.d_un.d_val;
	}
	slots->symbols = values[DT_SYMTAB];
	slots->names = values[DT_STRTAB];
	add_relocations(slots, values[DT_RELA], values[DT_RELASZ]);
	add_relocations(slots, values[DT_JMPREL], values[DT_PLTRELSZ]);
	slots->loaded = true;
}

bool elf_slot_target(struct elf_slots *slots, uint64_t slot, struct slot_target *target)
{
	if (!slots->loaded)
		load(slots);
	uint32_t number = map_get(&slots->symbol_by_slot, slot);
	Elf64_Sym symbol;
	*target = (struct slot_target){0};
	if (number == MAP_NONE ||
	    !elf_image_read(slots->image, slots->symbols + number * sizeof(symbol), &symbol,
			    sizeof(symbol)))
		return false;
	if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
		target->address = symbol.st_value;
	// The last names may end their segment.
	size_t size = sizeof(target->name) - 1;
	while (size &&
	       !elf_image_read(slots->image, slots->names + symbol.st_name, target->name, size))
		size--;
	return size;
}
