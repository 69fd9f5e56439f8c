#include "collect/os/kernel_symbols.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/vec.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

// The list gives no sizes. A function is taken to reach the next symbol, within reason.
enum { MOST_FUNCTION_BYTES = 1 << 17 };

struct kernel_function {
	uint64_t start;
	uint32_t name, module; // offsets into `names`; a name of 0 only ends the previous function
};

struct kernel_symbols {
	char *path;
	pthread_t thread;
	bool must_join;
	atomic_bool ready, cancelled;
	VEC(struct kernel_function) entries;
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
	if (strncmp(name, "__pfx_", strlen("__pfx_")) == 0)
		return;
	if (is_code && strcmp(name, "_etext") != 0)
		entry.name = keep_name(symbols, name);
	if (entry.name && line && *line++ == '[')
		entry.module = keep_name(symbols, strsep(&line, "]"));
	if (entry.name || (symbols->entries.count && vec_last(&symbols->entries).name))
		vec_push(&symbols->entries, entry);
}

// Of aliases, the one listed first sorts last, and so is the one found.
static int compare_entries(const void *left, const void *right)
{
	const struct kernel_function *a = left, *b = right;
	return a->start != b->start ? COMPARE(a->start, b->start)
				    : COMPARE(b->name - 1, a->name - 1);
}

static void *read_symbols(void *argument)
{
	struct kernel_symbols *symbols = argument;
	keep_name(symbols, "vmlinux");
	FILE *file = fopen(symbols->path, "re");
	if (file) {
		scoped_free char *line = NULL;
		size_t capacity = 0;
		while (!symbols->cancelled && getline(&line, &capacity, file) > 0)
			add_line(symbols, line);
		fclose(file);
	}
	if (!symbols->cancelled)
		vec_sort(&symbols->entries, compare_entries);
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
	size_t count = kernel_symbols_count(symbols);
	size_t next = vec_count_at_most(&symbols->entries, start, address);
	if (!next)
		return false;
	const struct kernel_function *entry = &symbols->entries.items[next - 1];
	uint64_t size = next < count ? entry[1].start - entry->start : UINT64_MAX;
	const char *names = (const char *)symbols->names.data;
	*symbol = (struct kernel_symbol){entry->start, MIN(size, (uint64_t)MOST_FUNCTION_BYTES),
					 names + entry->name, names + entry->module};
	return entry->name && address - symbol->start < symbol->size;
}
