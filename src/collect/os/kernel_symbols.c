#include "collect/os/kernel_symbols.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "base/vec.h"
#include "collect/os/kernel_lookup.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

// A few of the list's first symbols may have no address even where the rest do.
enum { MOST_UNPLACED_SYMBOLS = 1000, READ_BYTES = 16 << 10 };

struct kernel_function {
	uint64_t start;
	uint32_t name, module; // offsets into `names`; a name of 0 only ends the previous function
};

struct kernel_symbols {
	struct kernel_lookup *lookup; // in place of all the rest, or NULL
	char *path;
	pthread_t thread;
	bool must_join;
	atomic_bool ready, cancelled;
	VEC(struct kernel_function) entries;
	size_t sorted_count; // of the first entries, as they were listed
	struct buffer names;
};

static uint32_t keep_name(struct kernel_symbols *symbols, const char *name)
{
	uint32_t offset = (uint32_t)symbols->names.size;
	buffer_append(&symbols->names, name, strlen(name) + 1);
	return offset;
}

// A line is: ADDRESS TYPE NAME, and for a module's symbol a tab and [MODULE].
static void add_line(struct kernel_symbols *symbols, char *line)
{
	struct kernel_function entry = {strtoull(line, &line, 16)};
	if (!entry.start || strlen(line) < strlen(" t x"))
		return;
	bool is_code = strchr("tTwW", line[1]);
	line += strlen(" t ");
	const char *name = strsep(&line, "\t\n");
	// Padding before each function has a symbol too, but never runs.
	if (starts_with(name, "__pfx_") || starts_with(name, "__cfi_"))
		return;
	const struct kernel_function *last =
		symbols->entries.count ? &vec_last(&symbols->entries) : NULL;
	bool is_alias = last && last->name && last->start == entry.start;
	// An alias is of no use, but for those by which perf tells where the kernel was.
	if (is_alias && strcmp(name, "_text") != 0 && strcmp(name, "_stext") != 0)
		return;
	if (is_code && strcmp(name, "_etext") != 0)
		entry.name = keep_name(symbols, name);
	if (entry.name && line && *line++ == '[')
		entry.module = keep_name(symbols, strsep(&line, "]"));
	if (!entry.name && !(last && last->name))
		return;
	// The kernel's own come in order, so only those of modules need sorting.
	if (symbols->sorted_count == symbols->entries.count &&
	    (!last || last->start <= entry.start))
		symbols->sorted_count++;
	// The first that was listed stays last, as if they had been sorted.
	if (is_alias) {
		struct kernel_function first = *last;
		vec_last(&symbols->entries) = entry;
		entry = first;
	}
	vec_push(&symbols->entries, entry);
}

// Of aliases, the one listed first sorts last, and so is the one found.
static int compare_entries(const void *left, const void *right)
{
	const struct kernel_function *a = left, *b = right;
	return a->start != b->start ? COMPARE(a->start, b->start)
				    : COMPARE(b->name - 1, a->name - 1);
}

static void sort_entries(struct kernel_symbols *symbols)
{
	struct kernel_function *entries = symbols->entries.items;
	size_t first = symbols->sorted_count, count = symbols->entries.count;
	if (first == count)
		return;
	uint64_t lowest = UINT64_MAX;
	for (size_t i = first; i < count; i++)
		lowest = MIN(lowest, entries[i].start);
	while (first && entries[first - 1].start >= lowest)
		first--;
	qsort(entries + first, count - first, sizeof(*entries), compare_entries);
}

static void *read_symbols(void *argument)
{
	struct kernel_symbols *symbols = argument;
	keep_name(symbols, "vmlinux");
	FILE *file = fopen(symbols->path, "re");
	if (file) {
		char chunk[READ_BYTES];
		setvbuf(file, chunk, _IOFBF, sizeof(chunk));
		scoped_free char *line = NULL;
		size_t capacity = 0;
		while (!symbols->cancelled && getline(&line, &capacity, file) > 0)
			add_line(symbols, line);
		fclose(file);
	}
	if (!symbols->cancelled)
		sort_entries(symbols);
	symbols->ready = true;
	return NULL;
}

struct kernel_symbols *kernel_symbols_load(const char *path)
{
	struct kernel_symbols *symbols = xcalloc(1, sizeof(*symbols));
	symbols->path = xstrdup(path);
	symbols->must_join = pthread_create(&symbols->thread, NULL, read_symbols, symbols) == 0;
	if (!symbols->must_join)
		read_symbols(symbols);
	return symbols;
}

static bool list_shows_addresses(void)
{
	FILE *file = fopen(RUNNING_KERNEL_SYMBOLS, "re");
	if (!file)
		return false;
	scoped_free char *line = NULL;
	size_t capacity = 0;
	bool shows = false;
	for (int i = 0; !shows && i < MOST_UNPLACED_SYMBOLS && getline(&line, &capacity, file) > 0;
	     i++)
		shows = strtoull(line, NULL, 16);
	fclose(file);
	return shows;
}

struct kernel_symbols *kernel_symbols_on_demand(void)
{
	// The kernel would answer even where kptr_restrict is meant to hide its layout.
	struct kernel_lookup *lookup = list_shows_addresses() ? kernel_lookup_open() : NULL;
	if (!lookup)
		return kernel_symbols_load(RUNNING_KERNEL_SYMBOLS);
	struct kernel_symbols *symbols = xcalloc(1, sizeof(*symbols));
	symbols->lookup = lookup;
	symbols->ready = true;
	return symbols;
}

uint64_t kernel_symbols_count(struct kernel_symbols *symbols)
{
	if (symbols->must_join)
		pthread_join(symbols->thread, NULL);
	symbols->must_join = false;
	return symbols->entries.count;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	symbols->cancelled = true;
	kernel_symbols_count(symbols);
	kernel_lookup_free(symbols->lookup);
	vec_deinit(&symbols->entries);
	buffer_deinit(&symbols->names);
	free(symbols->path);
	free(symbols);
}

bool kernel_symbols_ready(const struct kernel_symbols *symbols)
{
	return symbols->ready;
}

uint64_t kernel_symbols_address(struct kernel_symbols *symbols, const char *name)
{
	kernel_symbols_count(symbols);
	vec_for_each(entry, &symbols->entries) {
		if (entry->name && !entry->module &&
		    strcmp((const char *)symbols->names.data + entry->name, name) == 0)
			return entry->start;
	}
	return 0;
}

bool kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address,
			 struct kernel_symbol *symbol)
{
	if (symbols->lookup)
		return kernel_lookup_find(symbols->lookup, address, symbol);
	size_t count = kernel_symbols_count(symbols);
	size_t next = vec_count_at_most(&symbols->entries, start, address);
	if (!next)
		return false;
	const struct kernel_function *entry = &symbols->entries.items[next - 1];
	uint64_t size = next < count ? entry[1].start - entry->start : UINT64_MAX;
	const char *names = (const char *)symbols->names.data;
	*symbol = (struct kernel_symbol){entry->start,
					 MIN(size, (uint64_t)KERNEL_FUNCTION_MOST_BYTES),
					 names + entry->name, names + entry->module};
	return entry->name && address - symbol->start < symbol->size;
}
