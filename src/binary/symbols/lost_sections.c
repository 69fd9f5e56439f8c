#include "binary/symbols/lost_sections.h"

#include "base/aarch64_word.h"
#include "base/address_range.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "binary/elf/eh_frame.h"
#include "binary/elf/go_table.h"
#include "binary/symbols/section_table.h"

enum { MOST_COPIED_BYTES = 1 << 30, MOST_SEGMENTS = 64, MOST_STUB_RUNS = 4 };
enum {
	X86_STUB_BYTES = 16,
	X86_SHORT_STUB_BYTES = 8,
	X86_JUMP_BYTES = 6,
	A64_MOST_STUB_BYTES = 24
};

struct survey {
	Elf *elf;
	struct elf_image image;
	size_t word_bytes;
	uint64_t tags[DT_JMPREL + 1], gnu_hash; // the values in the dynamic segment
	uint64_t symbol_count;
	struct address_range plt_slots;
	size_t stub_runs;
	made_section_list sections;
};

static void survey_deinit(struct survey *survey)
{
	elf_image_deinit(&survey->image);
	vec_deinit(&survey->sections);
}

static struct reader reader_at(const struct survey *survey, uint64_t address, uint64_t most)
{
	struct bytes bytes = elf_image_bytes_at(&survey->image, address);
	return reader_of(bytes.data, MIN(bytes.size, most));
}

// Returns its index, or 0 if none of it is in the file.
static uint32_t add_section(struct survey *survey, const char *name, uint64_t address,
			    uint64_t size, GElf_Shdr header)
{
	struct reader in = reader_at(survey, address, size);
	if (!in.left)
		return 0;
	header.sh_flags |= SHF_ALLOC;
	header.sh_addr = address;
	header.sh_offset = (uint64_t)(in.next - survey->image.memory.data);
	header.sh_size = in.left - (header.sh_entsize ? in.left % header.sh_entsize : 0);
	return (uint32_t)vec_push(&survey->sections, (struct made_section){name, header}) + 1;
}

static void read_tags(struct survey *survey, const GElf_Phdr *segment)
{
	struct reader in = reader_at(survey, segment->p_vaddr, segment->p_filesz);
	for (uint64_t tag; (tag = reader_uint(&in, survey->word_bytes));) {
		uint64_t value = reader_uint(&in, survey->word_bytes);
		if (tag < COUNT_OF(survey->tags))
			survey->tags[tag] = value;
		else if (tag == DT_GNU_HASH)
			survey->gnu_hash = value;
	}
}

// No tag gives the number of symbols, but the hash table has all those that the file defines.
static uint64_t count_hashed_symbols(const struct survey *survey)
{
	struct reader in = reader_at(survey, survey->tags[DT_HASH] ?: survey->gnu_hash, UINT64_MAX);
	uint32_t buckets = reader_le32(&in), first = reader_le32(&in);
	if (survey->tags[DT_HASH] || !survey->gnu_hash)
		return survey->tags[DT_HASH] ? first : 0;
	uint64_t filter_words = reader_le32(&in), last = 0;
	reader_take(&in, sizeof(uint32_t) + filter_words * survey->word_bytes);
	for (; buckets && !in.overrun; buckets--) {
		uint64_t chain = reader_le32(&in);
		last = MAX(last, chain);
	}
	if (last < first)
		return first;
	// The lowest bit of a hash ends its chain.
	reader_take(&in, (last - first) * sizeof(uint32_t));
	while (!(reader_le32(&in) & 1) && !in.overrun)
		last++;
	return last + 1;
}

static size_t size_of(const struct survey *survey, Elf_Type type)
{
	return gelf_fsize(survey->elf, type, 1, EV_CURRENT);
}

// Returns the range of the slots that they fill.
static struct address_range add_relocations(struct survey *survey, const char *name,
					    uint64_t address, uint64_t size, bool has_addends)
{
	size_t each = size_of(survey, has_addends ? ELF_T_RELA : ELF_T_REL);
	add_section(survey, name, address, size,
		    (GElf_Shdr){.sh_type = has_addends ? SHT_RELA : SHT_REL, .sh_entsize = each});
	struct address_range slots = {UINT64_MAX, 0};
	for (struct reader in = reader_at(survey, address, size); in.left >= each;) {
		struct reader entry = reader_slice(&in, each);
		uint64_t slot = reader_uint(&entry, survey->word_bytes);
		uint64_t info = reader_uint(&entry, survey->word_bytes);
		uint64_t symbol = survey->image.is_32_bit ? ELF32_R_SYM(info) : ELF64_R_SYM(info);
		survey->symbol_count = MAX(survey->symbol_count, symbol + 1);
		slots = (struct address_range){MIN(slots.start, slot), MAX(slots.end, slot + 1)};
	}
	return slots.end ? slots : (struct address_range){0};
}

// Returns the index of the symbols' section, or 0.
static uint32_t add_dynamic_tables(struct survey *survey)
{
	const uint64_t *tags = survey->tags;
	if (!tags[DT_SYMTAB] || !tags[DT_STRTAB])
		return 0;
	survey->symbol_count = count_hashed_symbols(survey);
	size_t first = survey->sections.count;
	add_relocations(survey, ".rela.dyn", tags[DT_RELA], tags[DT_RELASZ], true);
	add_relocations(survey, ".rel.dyn", tags[DT_REL], tags[DT_RELSZ], false);
	bool has_addends = tags[DT_PLTREL] == DT_RELA;
	survey->plt_slots = add_relocations(survey, has_addends ? ".rela.plt" : ".rel.plt",
					    tags[DT_JMPREL], tags[DT_PLTRELSZ], has_addends);
	size_t end = survey->sections.count, each = size_of(survey, ELF_T_SYM);
	uint32_t names = add_section(survey, ".dynstr", tags[DT_STRTAB], tags[DT_STRSZ],
				     (GElf_Shdr){.sh_type = SHT_STRTAB});
	uint32_t symbols = add_section(
		survey, ".dynsym", tags[DT_SYMTAB], survey->symbol_count * each,
		(GElf_Shdr){.sh_type = SHT_DYNSYM, .sh_link = names, .sh_entsize = each});
	for (size_t i = first; i < end; i++)
		survey->sections.items[i].header.sh_link = symbols;
	return symbols;
}

// The slot that a jump at the address goes through, or 0.
static uint64_t x86_slot_at(const struct survey *survey, uint64_t address)
{
	struct reader in = reader_at(survey, address, X86_JUMP_BYTES);
	uint16_t opcode = reader_le16(&in);
	uint32_t operand = reader_le32(&in);
	if (!survey->image.is_32_bit)
		return opcode == 0x25ff ? address + X86_JUMP_BYTES + (uint64_t)(int32_t)operand : 0;
	// Position-independent code keeps the GOT's address in ebx.
	return opcode == 0x25ff	  ? operand
	       : opcode == 0xa3ff ? (uint32_t)(survey->tags[DT_PLTGOT] + operand)
				  : 0;
}

static bool has_bytes(const struct survey *survey, uint64_t address, const char *text)
{
	struct reader in = reader_at(survey, address, strlen(text));
	return bytes_equal((struct bytes){in.next, in.left},
			   (struct bytes){(const uint8_t *)text, strlen(text)});
}

// Before its jump a stub may have a landing mark, and then a prefix or mold's number of the slot.
static uint64_t x86_slot_of_stub(const struct survey *survey, uint64_t address)
{
	address += has_bytes(survey, address, "\xf3\x0f\x1e") ? 4 : 0;
	address += has_bytes(survey, address, "\x41\xbb") ? 6 : has_bytes(survey, address, "\xf2");
	return x86_slot_at(survey, address);
}

// A function may be nothing but a jump through the GOT, but only stubs use the PLT's own slots. The
// first stub goes to the loader, through the GOT's third word.
static bool is_x86_stub(const struct survey *survey, uint64_t address)
{
	return range_contains(survey->plt_slots, x86_slot_of_stub(survey, address)) ||
	       x86_slot_at(survey, address + X86_JUMP_BYTES) ==
		       survey->tags[DT_PLTGOT] + 2 * survey->word_bytes;
}

static struct address_range find_x86_stubs(const struct survey *survey, struct address_range code)
{
	uint64_t start = code.start + -code.start % X86_STUB_BYTES;
	while (start < code.end && !is_x86_stub(survey, start))
		start += X86_STUB_BYTES;
	uint64_t end = start;
	while (end < code.end && is_x86_stub(survey, end))
		end += X86_STUB_BYTES;
	// With landing marks, the stubs of the other slots come just before.
	while (start < end && start - code.start >= X86_STUB_BYTES &&
	       x86_slot_of_stub(survey, start - X86_STUB_BYTES))
		start -= X86_STUB_BYTES;
	return (struct address_range){start, end};
}

// Without landing marks, the stubs of the other slots come just after, and are short.
static uint64_t skip_short_stubs(const struct survey *survey, uint64_t address, uint64_t end)
{
	while (address < end && x86_slot_at(survey, address) &&
	       has_bytes(survey, address + X86_JUMP_BYTES, "\x66\x90"))
		address += X86_SHORT_STUB_BYTES;
	return address;
}

static struct address_range find_aarch64_stubs(const struct survey *survey,
					       struct address_range code)
{
	struct address_range stubs = {0};
	struct reader in = reader_at(survey, code.start, code.end - code.start);
	uint32_t before = 0, word = reader_le32(&in);
	for (uint64_t address = code.start, last = 0, target;
	     !in.overrun && (!last || address - last <= A64_MOST_STUB_BYTES);
	     address += A64_BYTES) {
		uint32_t next = reader_le32(&in);
		if (range_contains(survey->plt_slots, a64_slot_of_stub(word, next, address))) {
			stubs.start = last ? stubs.start
					   : address - (before == A64_BTI_C ? A64_BYTES : 0);
			last = address;
		}
		if (last > stubs.end - (stubs.end != 0) &&
		    a64_transfer_of(word, address, &target) == A64_JUMP_TO_REGISTER)
			stubs.end = address + A64_BYTES;
		before = word;
		word = next;
	}
	return stubs;
}

static void add_code(struct survey *survey, struct address_range code)
{
	const GElf_Shdr header = {.sh_type = SHT_PROGBITS, .sh_flags = SHF_EXECINSTR};
	bool is_arm = survey->image.machine == EM_AARCH64;
	code.end = MIN(code.end, -(uint64_t)X86_STUB_BYTES); // so that no step wraps around
	while (survey->tags[DT_PLTGOT] && code.start < code.end &&
	       survey->stub_runs++ < MOST_STUB_RUNS) {
		struct address_range stubs =
			(is_arm ? find_aarch64_stubs : find_x86_stubs)(survey, code);
		if (stubs.start >= stubs.end)
			break;
		add_section(survey, ".text", code.start, stubs.start - code.start, header);
		add_section(survey, ".plt", stubs.start, stubs.end - stubs.start, header);
		code.start = is_arm ? stubs.end : skip_short_stubs(survey, stubs.end, code.end);
		add_section(survey, ".plt.got", stubs.end, code.start - stubs.end, header);
	}
	if (code.start < code.end)
		add_section(survey, ".text", code.start, code.end - code.start, header);
}

static void add_loaded(struct survey *survey, const GElf_Phdr *segment)
{
	uint64_t start = segment->p_vaddr;
	struct reader in = reader_at(survey, start, segment->p_filesz);
	bool is_code = segment->p_flags & PF_X, is_writable = segment->p_flags & PF_W;
	if (is_code)
		add_code(survey, (struct address_range){start, start + in.left});
	// Code that shares its segment with the headers shares it with the constants too.
	uint64_t padding = -start % survey->word_bytes;
	if ((!is_code || !segment->p_offset) && padding < in.left)
		add_section(survey, is_writable ? ".data" : ".rodata", start + padding,
			    in.left - padding,
			    (GElf_Shdr){.sh_type = SHT_PROGBITS,
					.sh_flags = is_writable ? SHF_WRITE : 0});
	static const char go_mark[] = "\xff Go buildinf:";
	const uint8_t *go =
		is_writable && in.left ? memmem(in.next, in.left, go_mark, strlen(go_mark)) : NULL;
	if (go)
		add_section(survey, ".go.buildinfo", start + (uint64_t)(go - in.next),
			    strlen(go_mark), (GElf_Shdr){.sh_type = SHT_PROGBITS});
}

static void add_segments(struct survey *survey, uint32_t type)
{
	GElf_Phdr segment;
	for (int i = 0; i < MOST_SEGMENTS && gelf_getphdr(survey->elf, i, &segment); i++) {
		if (segment.p_type != type)
			continue;
		if (type == PT_LOAD) {
			add_loaded(survey, &segment);
			continue;
		}
		if (type == PT_DYNAMIC)
			read_tags(survey, &segment);
		add_section(survey, type == PT_NOTE ? ".note" : ".dynamic", segment.p_vaddr,
			    segment.p_filesz,
			    (GElf_Shdr){.sh_type = type == PT_NOTE ? SHT_NOTE : SHT_DYNAMIC,
					.sh_addralign = segment.p_align});
	}
}

// These are otherwise found by their sections' names.
static void add_runtime_tables(struct survey *survey)
{
	const GElf_Shdr header = {.sh_type = SHT_PROGBITS};
	if (survey->tags[DT_PLTGOT])
		add_section(survey, ".got.plt", survey->tags[DT_PLTGOT], survey->word_bytes,
			    header);
	scoped(eh_frame) struct eh_frame frames = {&survey->image};
	if (!survey->image.eh_frame_hdr.size && eh_frame_count(&frames))
		add_section(survey, ".eh_frame", frames.base, UINT64_MAX, header);
	scoped(go_table) struct go_table go = {&survey->image};
	if (go_table_count(&go))
		add_section(survey, ".noptrdata", go.module, GO_MODULE_BYTES, header);
}

static uint16_t code_section_at(const struct survey *survey, uint64_t address)
{
	vec_for_each(section, &survey->sections) {
		if (section->header.sh_flags & SHF_EXECINSTR &&
		    address - section->header.sh_addr < section->header.sh_size)
			return (uint16_t)(section - survey->sections.items + 1);
	}
	return SHN_ABS;
}

// Symbols still have the numbers of the sections that are gone.
static void renumber_symbols(const struct survey *survey, const GElf_Shdr *table, uint8_t *copy)
{
	bool is_narrow = survey->image.is_32_bit;
	size_t value_at = is_narrow ? offsetof(Elf32_Sym, st_value) : offsetof(Elf64_Sym, st_value);
	size_t home_at = is_narrow ? offsetof(Elf32_Sym, st_shndx) : offsetof(Elf64_Sym, st_shndx);
	for (size_t at = 0; at < table->sh_size; at += table->sh_entsize) {
		uint8_t *symbol = copy + table->sh_offset + at;
		uint64_t value = 0;
		uint16_t home;
		memcpy(&value, symbol + value_at, survey->word_bytes);
		memcpy(&home, symbol + home_at, sizeof(home));
		if (home != SHN_UNDEF && home < SHN_LORESERVE)
			home = code_section_at(survey, value);
		memcpy(symbol + home_at, &home, sizeof(home));
	}
}

void restore_lost_sections(struct elf_file *file)
{
	if (!file->elf || elf_next_section(file, &(struct elf_section){0}) ||
	    file->bytes.size > MOST_COPIED_BYTES)
		return;
	scoped(survey) struct survey survey = {file->elf};
	elf_image_init_memory(&survey.image, file->bytes);
	if (!survey.image.machine || survey.image.segments.count > MOST_SEGMENTS)
		return;
	survey.word_bytes = size_of(&survey, ELF_T_ADDR);
	add_segments(&survey, PT_NOTE);
	add_segments(&survey, PT_DYNAMIC);
	uint32_t symbols = add_dynamic_tables(&survey);
	add_segments(&survey, PT_LOAD);
	add_runtime_tables(&survey);

	struct buffer copy = {0};
	buffer_append(&copy, file->bytes.data, file->bytes.size);
	if (symbols)
		renumber_symbols(&survey, &survey.sections.items[symbols - 1].header, copy.data);
	// A damaged table may have overlapped the header.
	memcpy(copy.data, file->bytes.data, sizeof(Elf64_Ehdr));
	append_section_table(&copy, &survey.sections);
	elf_file_replace_bytes(file, &copy);
}
