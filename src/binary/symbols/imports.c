#include "binary/symbols/imports.h"

#include "base/aarch64_word.h"
#include "base/macros.h"

// A hostile file may point any number of section headers at the same bytes.
enum { MOST_SECTIONS = 16 };

void imports_deinit(struct imports *imports)
{
	vec_deinit(&imports->slots);
	vec_deinit(&imports->stubs);
}

static int compare_imports(const void *left, const void *right)
{
	const struct import *a = left, *b = right;
	return COMPARE(a->start, b->start);
}

// i386 keeps the addend in the slot. Its types that matter here become those of x86-64.
static bool read_relocation(Elf_Data *relocations, int index, const struct elf_image *image,
			    GElf_Rela *relocation)
{
	_Static_assert(R_386_JMP_SLOT == R_X86_64_JUMP_SLOT && R_386_GLOB_DAT == R_X86_64_GLOB_DAT,
		       "they need no change");
	GElf_Rel plain;
	if (!image->is_32_bit)
		return gelf_getrela(relocations, index, relocation);
	if (!gelf_getrel(relocations, index, &plain))
		return false;
	uint64_t type = GELF_R_TYPE(plain.r_info);
	uint32_t addend = 0;
	if (type == R_386_IRELATIVE &&
	    elf_image_read(image, plain.r_offset, &addend, sizeof(addend)))
		plain.r_info = R_X86_64_IRELATIVE;
	else if (type != R_386_JMP_SLOT && type != R_386_GLOB_DAT)
		plain.r_info = R_X86_64_NONE;
	*relocation = (GElf_Rela){plain.r_offset, plain.r_info, addend};
	return true;
}

static void add_slots(struct imports *imports, Elf *elf, const struct elf_image *image,
		      const struct elf_section *section, const struct symbol_table *symbols)
{
	Elf_Scn *names = elf_getscn(elf, section->header.sh_link);
	GElf_Shdr names_header = {0};
	gelf_getshdr(names, &names_header);
	Elf_Data *relocations = elf_getdata(section->handle, NULL),
		 *named = elf_getdata(names, NULL);
	GElf_Rela relocation;
	for (int i = 0; read_relocation(relocations, i, image, &relocation); i++) {
		uint64_t type = GELF_R_TYPE(relocation.r_info);
		const char *name = NULL;
		GElf_Sym raw;
		if (type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE) {
			const struct symbol *chooser =
				symbol_starting_at(symbols, (uint64_t)relocation.r_addend);
			name = chooser ? chooser->name : NULL;
		} else if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
			    type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT) &&
			   gelf_getsym(named, (int)GELF_R_SYM(relocation.r_info), &raw)) {
			name = elf_strptr(elf, names_header.sh_link, raw.st_name);
		}
		if (name && *name)
			vec_push(&imports->slots, (struct import){relocation.r_offset, 0, name});
	}
}

// The slot of the stub's `jmp *slot(%rip)`. What stands before that depends on the linker.
static const struct import *slot_of_stub(const struct imports *imports, const uint8_t *code,
					 size_t size, uint64_t address)
{
	enum { JUMP_BYTES = 6 };
	for (size_t at = 0; at + JUMP_BYTES <= size; at++) {
		struct reader in = reader_of(code + at, JUMP_BYTES);
		if (reader_le16(&in) != 0x25ff)
			continue;
		uint64_t distance = (uint64_t)(int32_t)reader_le32(&in);
		const struct import *slot =
			import_slot_at(imports, address + at + JUMP_BYTES + distance);
		if (slot)
			return slot;
	}
	return NULL;
}

// That of its `jmp *slot` or `jmp *offset(%ebx)`. That register points to .got.plt if there is one,
// but to .got for mold, whose stubs alone are filled up with int3.
static const struct import *slot_of_i386_stub(const struct imports *imports, const uint8_t *code,
					      size_t size)
{
	enum { AT_ADDRESS = 0x25ff, FROM_EBX = 0xa3ff, INT3 = 0xcc };
	for (size_t at = 0; at < size; at++) {
		struct reader in = reader_of(code + at, size - at);
		uint16_t jump = reader_le16(&in);
		uint32_t address = reader_le32(&in);
		if (in.overrun || (jump != AT_ADDRESS && jump != FROM_EBX))
			continue;
		bool is_from_got = reader_u8(&in) == INT3 || !imports->got_of_plt;
		if (jump == FROM_EBX)
			address += (uint32_t)(is_from_got ? imports->got : imports->got_of_plt);
		const struct import *slot = import_slot_at(imports, address);
		if (slot)
			return slot;
	}
	return NULL;
}

static void add_x86_stubs(struct imports *imports, const struct elf_file *file,
			  const struct elf_section *section)
{
	struct bytes code = elf_section_bytes(file, section);
	// Headers do not always give the size. A short stub is the jump and a two-byte no-op.
	uint32_t size = code.size >= 8 && memcmp(code.data + 6, "\x66\x90", 2) == 0 ? 8 : 16;
	for (size_t at = 0; at + size <= code.size; at += size) {
		uint64_t address = section->header.sh_addr + at;
		const struct import *slot =
			imports->is_i386 ? slot_of_i386_stub(imports, code.data + at, size)
					 : slot_of_stub(imports, code.data + at, size, address);
		if (slot)
			vec_push(&imports->stubs, (struct import){address, size, slot->name});
	}
}

// Branch protection adds instructions at either end, so each stub lasts until its jump.
static void add_aarch64_stubs(struct imports *imports, const struct elf_file *file,
			      const struct elf_section *section)
{
	struct bytes code = elf_section_bytes(file, section);
	struct reader in = reader_of(code.data, code.size);
	struct import stub = {0};
	uint32_t before = 0, word = reader_le32(&in);
	for (uint64_t address = section->header.sh_addr, target; !in.overrun;
	     address += A64_BYTES) {
		uint32_t next = reader_le32(&in);
		const struct import *slot =
			import_slot_at(imports, a64_slot_of_stub(word, next, address));
		if (slot)
			stub = (struct import){address - (before == A64_BTI_C ? A64_BYTES : 0), 0,
					       slot->name};
		if (stub.name && a64_transfer_of(next, address, &target) == A64_JUMP_TO_REGISTER) {
			stub.size = (uint32_t)(address - stub.start) + 2 * A64_BYTES;
			vec_push(&imports->stubs, stub);
			stub.name = NULL;
		}
		before = word;
		word = next;
	}
}

void imports_load(struct imports *imports, const struct elf_file *file,
		  const struct elf_image *image, const struct symbol_table *symbols)
{
	GElf_Ehdr header;
	if (!gelf_getehdr(file->elf, &header) ||
	    (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64 && !image->is_32_bit))
		return;
	imports->is_i386 = image->is_32_bit;
	if (imports->is_i386) {
		imports->got = elf_image_section(image, ".got").address;
		imports->got_of_plt = elf_image_section(image, ".got.plt").address;
	}
	int left = MOST_SECTIONS;
	for (struct elf_section section = {0}; elf_next_section(file, &section);) {
		if (section.header.sh_type == (image->is_32_bit ? SHT_REL : SHT_RELA) &&
		    section.header.sh_flags & SHF_ALLOC && left-- > 0)
			add_slots(imports, file->elf, image, &section, symbols);
	}
	vec_sort(&imports->slots, compare_imports);
	for (struct elf_section section = {0}; elf_next_section(file, &section);) {
		if ((strncmp(section.name, ".plt", strlen(".plt")) == 0 ||
		     strcmp(section.name, ".iplt") == 0) &&
		    left-- > 0)
			(header.e_machine == EM_AARCH64 ? add_aarch64_stubs
							: add_x86_stubs)(imports, file, &section);
	}
	vec_sort(&imports->stubs, compare_imports);
}

const struct import *import_slot_at(const struct imports *imports, uint64_t address)
{
	size_t after = vec_count_at_most(&imports->slots, start, address);
	const struct import *slot = after ? &imports->slots.items[after - 1] : NULL;
	return slot && slot->start == address ? slot : NULL;
}

const struct import *import_stub_covering(const struct imports *imports, uint64_t address)
{
	size_t after = vec_count_at_most(&imports->stubs, start, address);
	const struct import *stub = after ? &imports->stubs.items[after - 1] : NULL;
	return stub && address - stub->start < stub->size ? stub : NULL;
}
