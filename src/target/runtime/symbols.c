#include "target/runtime/symbols.h"

#include "target/runtime/libc.h"

#include <link.h>
#include <string.h>

enum { VERSION_IS_HIDDEN = 0x8000 };

// Both loaders keep their list for debuggers, in the same form.
extern struct r_debug *musl_loader __asm__("_dl_debug_addr") __attribute__((weak));
extern Elf64_Dyn own_dynamic[] __asm__("_DYNAMIC") __attribute__((visibility("hidden")));

struct tables {
	const Elf64_Sym *symbols;
	const char *names;
	const Elf64_Half *versions;
	const uint32_t *gnu_hash, *old_hash;
};

static const struct link_map *first_module(void)
{
	const struct r_debug *loader = &musl_loader ? musl_loader : (const void *)&glibc_mark;
	return loader ? loader->r_map : NULL;
}

static uintptr_t distance(uintptr_t a, uintptr_t b)
{
	return a < b ? b - a : a - b;
}

// Some loaders add the bias to some modules' entries. A table lies near its entry.
static const void *table_at(const struct link_map *module, const Elf64_Dyn *entry)
{
	uintptr_t stored = entry->d_un.d_ptr, biased = stored + module->l_addr;
	bool has_bias = distance(stored, (uintptr_t)entry) < distance(biased, (uintptr_t)entry);
	return (const void *)(has_bias ? stored : biased);
}

static struct tables tables_of(const struct link_map *module)
{
	struct tables tables = {0};
	for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_SYMTAB)
			tables.symbols = table_at(module, entry);
		else if (entry->d_tag == DT_STRTAB)
			tables.names = table_at(module, entry);
		else if (entry->d_tag == DT_VERSYM)
			tables.versions = table_at(module, entry);
		else if (entry->d_tag == DT_GNU_HASH)
			tables.gnu_hash = table_at(module, entry);
		else if (entry->d_tag == DT_HASH)
			tables.old_hash = table_at(module, entry);
	}
	return tables;
}

static bool defines(const struct tables *tables, uint32_t index, const char *name)
{
	const Elf64_Sym *symbol = &tables->symbols[index];
	return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
	       !(tables->versions && tables->versions[index] & VERSION_IS_HIDDEN) &&
	       strcmp(tables->names + symbol->st_name, name) == 0;
}

// These two give the symbol's index, or 0.
static uint32_t search_gnu_hash(const struct tables *tables, const char *name)
{
	uint32_t hash = 5381;
	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (unsigned char)*letter;
	const uint32_t *header = tables->gnu_hash;
	uint32_t bucket_count = header[0], first_hashed = header[1], filter_words = header[2];
	const uint32_t *buckets = header + 4 + 2 * (size_t)filter_words;
	uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
	// The chains follow the buckets, and the lowest bit marks the end of each.
	while (index && !defines(tables, index, name))
		index = buckets[bucket_count + index - first_hashed] & 1 ? 0 : index + 1;
	return index;
}

static uint32_t search_old_hash(const struct tables *tables, const char *name)
{
	uint32_t hash = 0;
	for (const char *letter = name; *letter; letter++) {
		hash = hash * 16 + (unsigned char)*letter;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
	}
	uint32_t bucket_count = tables->old_hash[0];
	const uint32_t *buckets = tables->old_hash + 2;
	uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0;
	while (index && !defines(tables, index, name))
		index = buckets[bucket_count + index];
	return index;
}

static void *search_in(const struct link_map *module, const char *name)
{
	struct tables tables = tables_of(module);
	uint32_t index = !tables.symbols || !tables.names ? 0
			 : tables.gnu_hash		  ? search_gnu_hash(&tables, name)
			 : tables.old_hash		  ? search_old_hash(&tables, name)
							  : 0;
	if (!index)
		return NULL;
	const Elf64_Sym *symbol = &tables.symbols[index];
	void *address = (void *)(module->l_addr + symbol->st_value);
	bool is_resolver = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC;
	return is_resolver ? ((void *(*)(unsigned long))address)(0) : address;
}

static void *search_from(const struct link_map *module, const char *name)
{
	void *found = NULL;
	for (; module && !found; module = module->l_next)
		found = search_in(module, name);
	return found;
}

void *symbol_first(const char *name)
{
	return search_from(first_module(), name);
}

void *symbol_next(const char *name)
{
	const struct link_map *own = first_module();
	while (own && own->l_ld != own_dynamic)
		own = own->l_next;
	return own ? search_from(own->l_next, name) : NULL;
}

void *symbol_of_libc(const char *name)
{
	const struct link_map *libc = first_module();
	// Both glibc and musl have this, and nobody has a reason to wrap it.
	while (libc && !search_in(libc, "__ctype_get_mb_cur_max"))
		libc = libc->l_next;
	return search_from(libc, name);
}
