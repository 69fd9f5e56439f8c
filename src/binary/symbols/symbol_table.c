#include "binary/symbols/symbol_table.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "binary/symbols/suffixes.h"

#include <xxhash.h>

enum { MOST_NESTING = 16 };

void symbol_table_deinit(struct symbol_table *table)
{
	vec_deinit(&table->symbols);
	vec_deinit(&table->sharers);
	vec_deinit(&table->cold_parts);
	intern_pool_deinit(&table->names);
}

static const char *without_version(struct symbol_table *table, const char *name)
{
	const char *version = strchr(name + 1, '@');
	if (!version)
		return name;
	uint32_t number = intern_bytes(&table->names, name, (size_t)(version - name));
	return table->names.entries.items[number].bytes;
}

static void add_symbol(struct symbol_table *table, Elf *elf, size_t strings, const GElf_Sym *raw)
{
	int type = GELF_ST_TYPE(raw->st_info);
	table->units += type == STT_FILE;
	bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
	if (!(table->of_data ? type == STT_OBJECT : is_code) || raw->st_shndx == SHN_UNDEF)
		return;
	const char *name = elf_strptr(elf, strings, raw->st_name);
	// Assemblers mark code and data by "$x" and "$d", and their own labels by ".L".
	if (!name || !*name || (type == STT_NOTYPE && strchr("$.", *name)))
		return;
	struct symbol symbol = {
		.start = raw->st_value,
		.end = raw->st_value + raw->st_size,
		.entry = raw->st_value,
		.name = without_version(table, name),
		.type = raw->st_size ? SYMBOL_FUNCTION : SYMBOL_LABEL,
		.binding = GELF_ST_BIND(raw->st_info),
	};
	symbol.unit = symbol.binding == STB_LOCAL ? table->units : 0;
	if (type == STT_NOTYPE || !raw->st_size) {
		GElf_Shdr home;
		if (!gelf_getshdr(elf_getscn(elf, raw->st_shndx), &home) ||
		    !(home.sh_flags & SHF_EXECINSTR))
			return;
		symbol.end = raw->st_size ? symbol.end : home.sh_addr + home.sh_size;
	}
	if (symbol.start < symbol.end)
		vec_push(&table->symbols, symbol);
}

void symbol_table_add_file(struct symbol_table *table, const struct elf_file *file)
{
	// One of each, however many headers a hostile file points at the same bytes.
	bool seen[2] = {0};
	for (struct elf_section section = {0}; elf_next_section(file, &section);) {
		bool dynamic = section.header.sh_type == SHT_DYNSYM;
		if ((!dynamic && section.header.sh_type != SHT_SYMTAB) || seen[dynamic])
			continue;
		seen[dynamic] = true;
		Elf_Data *data = elf_getdata(section.handle, NULL);
		GElf_Sym raw;
		for (int i = 0; gelf_getsym(data, i, &raw); i++)
			add_symbol(table, file->elf, section.header.sh_link, &raw);
	}
}

// Static functions of several object files may share a name, so an owner in the part's own object
// file is preferred, and then a global one.
static void join_cold_parts(struct symbol_table *table)
{
	struct symbol *symbols = table->symbols.items;
	scoped_vec VEC(struct symbol *) parts = {0};
	scoped(map) struct map wanted = {0}, owners = {0};
	vec_for_each(part, &table->symbols) {
		size_t length = fragment_owner_length(part->name);
		if (!length)
			continue;
		vec_push(&parts, part);
		map_put(&wanted, XXH3_64bits(part->name, length), true);
	}
	for (uint32_t i = 0; parts.count && i < table->symbols.count; i++) {
		uint64_t hash = XXH3_64bits(symbols[i].name, strlen(symbols[i].name));
		if (symbols[i].type != SYMBOL_FUNCTION || map_get(&wanted, hash) == MAP_NONE)
			continue;
		map_intern(&owners, hash, i);
		map_put(&owners, hash + 1 + symbols[i].unit, i);
	}
	vec_for_each(each, &parts) {
		struct symbol *part = *each;
		uint64_t hash = XXH3_64bits(part->name, fragment_owner_length(part->name));
		const uint64_t keys[] = {hash + 1 + part->unit, hash + 1, hash};
		uint32_t owner = MAP_NONE;
		for (size_t i = 0; i < COUNT_OF(keys) && owner == MAP_NONE; i++)
			owner = map_get(&owners, keys[i]);
		if (owner != MAP_NONE)
			part->entry = symbols[owner].start;
	}
}

static size_t leading_underscores(const char *name)
{
	// The vDSO's names would otherwise be those of their callers in libc.
	return strncmp(name, "__vdso_", strlen("__vdso_")) == 0 ? 0 : strspn(name, "_");
}

// Lowest for the name that a programmer would write: malloc before __libc_malloc, strchr before its
// weak alias index, and free before cfree.
static uint64_t alias_rank(const struct symbol *symbol)
{
	uint64_t rank = symbol->type;
	rank = rank << 1 | (symbol->binding == STB_LOCAL);
	rank = rank << 8 | (uint8_t)leading_underscores(symbol->name);
	rank = rank << 1 | (symbol->binding == STB_WEAK);
	return rank << 32 | (uint32_t)strlen(symbol->name);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;
	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	uint64_t rank_a = alias_rank(a), rank_b = alias_rank(b);
	return COMPARE(rank_a, rank_b) ?: strcmp(a->name, b->name);
}

static int compare_cold_parts(const void *left, const void *right)
{
	const struct cold_part *a = left, *b = right;
	return COMPARE(a->entry, b->entry) ?: COMPARE(a->range.start, b->range.start);
}

// Searches from the symbol before `after` outwards.
static const struct symbol *covering_before(const struct symbol_table *table, size_t after,
					    uint64_t address)
{
	for (int level = 0; after && level < MOST_NESTING; level++) {
		const struct symbol *symbol = &table->symbols.items[after - 1];
		if (symbol->type != SYMBOL_LABEL && address < symbol->end)
			return symbol;
		after = symbol->outer;
	}
	return NULL;
}

// A name is often there twice, from both of a file's tables.
static void keep_sharers(struct symbol_table *table)
{
	const struct symbol *symbols = table->symbols.items;
	for (size_t i = 1; !table->of_data && i < table->symbols.count; i++) {
		const struct symbol *last = &symbols[i - 1];
		if (symbols[i].start != last->start || symbols[i].type != SYMBOL_FUNCTION ||
		    strcmp(symbols[i].name, last->name) == 0)
			continue;
		if (!table->sharers.count || vec_last(&table->sharers).start != last->start)
			vec_push(&table->sharers, *last);
		vec_push(&table->sharers, symbols[i]);
	}
}

struct symbol_run symbols_sharing(const struct symbol_table *table, uint64_t address)
{
	size_t end = vec_count_at_most(&table->sharers, start, address), first = end;
	while (first && table->sharers.items[first - 1].start == address)
		first--;
	return (struct symbol_run){first < end ? &table->sharers.items[first] : NULL, end - first};
}

void symbol_table_sort(struct symbol_table *table)
{
	join_cold_parts(table);
	vec_sort(&table->symbols, compare_symbols);
	keep_sharers(table);
	struct symbol *symbols = table->symbols.items;
	size_t kept = 0;
	for (size_t i = 0; i < table->symbols.count; i++) {
		struct symbol symbol = symbols[i];
		const struct symbol *outer = covering_before(table, kept, symbol.start);
		if ((kept && symbols[kept - 1].start == symbol.start) ||
		    (outer && symbol.type == SYMBOL_LABEL))
			continue;
		symbol.outer = outer ? (uint32_t)(outer - symbols) + 1 : 0;
		symbols[kept++] = symbol;
		if (symbol.entry != symbol.start)
			vec_push(&table->cold_parts,
				 (struct cold_part){symbol.entry, {symbol.start, symbol.end}});
	}
	table->symbols.count = kept;
	vec_sort(&table->cold_parts, compare_cold_parts);
}

const struct symbol *symbol_starting_at(const struct symbol_table *table, uint64_t address)
{
	size_t after = vec_count_at_most(&table->symbols, start, address);
	const struct symbol *symbol = after ? &table->symbols.items[after - 1] : NULL;
	return symbol && symbol->start == address ? symbol : NULL;
}

const struct symbol *symbol_covering(const struct symbol_table *table, uint64_t address)
{
	return covering_before(table, vec_count_at_most(&table->symbols, start, address), address);
}
