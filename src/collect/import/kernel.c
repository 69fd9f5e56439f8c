#include "collect/import/kernel.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

#include <elf.h>

enum { MOST_KERNEL_MAPPINGS = 1 << 15, MOST_NOTE_BYTES = 1 << 16, MOST_LIST_BYTES = 1 << 22 };

void recorded_kernel_deinit(struct recorded_kernel *kernel)
{
	vec_for_each(module, &kernel->modules)
		free(module->path);
	vec_deinit(&kernel->modules);
	address_space_deinit(&kernel->space);
	kernel_symbols_free(kernel->symbols);
	free(kernel->anchor);
}

static struct code_module *module_named(struct recorded_kernel *kernel, const char *name)
{
	return modules_named(kernel->stacks->modules, TRACE_MODULE_KERNEL, name);
}

// From "/lib/modules/…/snd-pcm.ko.xz" or "[snd_pcm]" to the kernel's own spelling.
static char *module_name_of(const char *path)
{
	const char *start = path_basename(path) + (*path_basename(path) == '[');
	char *name = xstrndup(start, strcspn(start, ".]"));
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

void recorded_kernel_map(struct recorded_kernel *kernel, const struct perf_mapping *mapping)
{
	if (starts_with(mapping->path, KERNEL_NAME)) {
		free(kernel->anchor);
		kernel->anchor = xstrdup(mapping->path + strlen(KERNEL_NAME));
		kernel->anchor_address = mapping->offset;
		kernel->id = mapping->id;
		return;
	}
	if ((*mapping->path != '/' && *mapping->path != '[') ||
	    kernel->modules.count == MOST_KERNEL_MAPPINGS)
		return;
	scoped_free char *name = module_name_of(mapping->path);
	struct code_module *module = module_named(kernel, name);
	vec_push(&kernel->modules, (struct kernel_module){module, mapping->start,
							  xstrdup(mapping->path), mapping->id});
	address_space_map(&kernel->space,
			  (struct mapping){mapping->start, mapping->end, 0, module});
}

static void write_symbol(struct recorded_kernel *kernel, struct code_module *module,
			 struct trace_symbol symbol)
{
	symbol.module = module_id(kernel->stacks->modules, module);
	trace_write(kernel->stacks->modules->trace,
		    &(struct trace_record){TRACE_SYMBOL, .symbol = symbol});
}

void recorded_kernel_take_symbol(struct recorded_kernel *kernel, const struct perf_record *record,
				 uint64_t time_ns)
{
	struct reader in = record_reader(record);
	struct trace_symbol symbol = {.start = reader_le64(&in), .since_ns = time_ns};
	symbol.size = reader_le32(&in);
	uint16_t type = reader_le16(&in), flags = reader_le16(&in);
	symbol.name = reader_string(&in);
	if (in.overrun || type != PERF_RECORD_KSYMBOL_TYPE_BPF ||
	    flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ||
	    kernel->space.mappings.count >= MOST_KERNEL_MAPPINGS)
		return;
	struct code_module *module = module_named(kernel, "bpf");
	address_space_map(&kernel->space,
			  (struct mapping){symbol.start, symbol.start + symbol.size, 0, module});
	write_symbol(kernel, module, symbol);
}

static bool notes_have_id(const char *path, const struct recorded_id *id)
{
	scoped(buffer) struct buffer notes = {0}, note = {0};
	scoped_error struct error *err = read_file(path, MOST_NOTE_BYTES, &notes);
	buffer_append(&note, &(Elf64_Nhdr){sizeof("GNU"), id->size, NT_GNU_BUILD_ID},
		      sizeof(Elf64_Nhdr));
	buffer_append(&note, "GNU", sizeof("GNU"));
	buffer_append(&note, id->bytes, id->size);
	return !err && notes.size && memmem(notes.data, notes.size, note.data, note.size);
}

// They are read on another thread while the import goes on.
static void load_symbols(struct recorded_kernel *kernel)
{
	if (!kernel->anchor_address)
		return;
	if (!kernel->id.size)
		kernel->id = recorded_facts_build_id(kernel->files->facts, KERNEL_NAME);
	kernel->is_running_here = kernel->id.size
					  ? notes_have_id("/sys/kernel/notes", &kernel->id)
					  : provenance_is_this_boot(kernel->files->provenance);
	// perf keeps a copy of the list, from whichever boot, which is several times as quick to
	// read.
	scoped_free char *copy = recorded_files_find_cached(kernel->files, &kernel->id, "kallsyms");
	kernel->has_copy = copy;
	if (copy)
		kernel->symbols = kernel_symbols_load(copy);
	else if (kernel->is_running_here)
		kernel->symbols = kernel_symbols_load(RUNNING_KERNEL_SYMBOLS);
}

uint32_t recorded_kernel_frame(struct recorded_kernel *kernel, uint64_t address)
{
	if (!kernel->was_sampled) {
		kernel->was_sampled = true;
		kernel->proper = module_named(kernel, "vmlinux");
		load_symbols(kernel);
	}
	const struct mapping *mapping = address_space_find(&kernel->space, address);
	return stacks_frame(kernel->stacks, mapping ? mapping->module : kernel->proper, address);
}

// The copy may be of a user who saw no addresses, and the modules have moved since it was made.
static void replace_copy_if_lacking(struct recorded_kernel *kernel)
{
	if (!kernel->has_copy || !kernel->is_running_here)
		return;
	bool is_lacking = !kernel_symbols_count(kernel->symbols);
	vec_for_each(module, &kernel->modules)
		is_lacking |= module->module->id != 0;
	struct kernel_symbols *running =
		is_lacking ? kernel_symbols_load(RUNNING_KERNEL_SYMBOLS) : NULL;
	kernel->has_copy = !running || !kernel_symbols_count(running);
	kernel_symbols_free(kernel->has_copy ? running : kernel->symbols);
	if (!kernel->has_copy)
		kernel->symbols = running;
}

// Whether the same build of the module is loaded here, at the same address.
static bool is_loaded_alike(struct recorded_kernel *kernel, const struct kernel_module *module,
			    const char *list)
{
	const char *name = module->module->path;
	scoped_free char *head = xasprintf("\n%s ", name);
	const char *line = strstr(list, head), *address = line ? strstr(line, " 0x") : NULL;
	if (!address || strtoull(address, NULL, 16) != module->start)
		return false;
	struct recorded_id id =
		module->id.size ? module->id
				: recorded_facts_build_id(kernel->files->facts, module->path);
	scoped_free char *notes = xasprintf("/sys/module/%s/notes/.note.gnu.build-id", name);
	return id.size ? notes_have_id(notes, &id)
		       : provenance_is_this_boot(kernel->files->provenance);
}

// Adds each module that the symbols hold true for, by its address in memory.
static void find_loaded_modules(struct recorded_kernel *kernel, struct map *named)
{
	scoped(buffer) struct buffer text = {0};
	error_free(read_file("/proc/modules", MOST_LIST_BYTES, &text));
	scoped_free char *list = xasprintf("\n%s", buffer_text(&text));
	vec_for_each(module, &kernel->modules) {
		if (module->module->id && is_loaded_alike(kernel, module, list))
			map_put(named, (uintptr_t)module->module, true);
	}
}

bool recorded_kernel_write_names(struct recorded_kernel *kernel)
{
	if (!kernel->was_sampled)
		return true;
	replace_copy_if_lacking(kernel);
	uint64_t anchor =
		kernel->symbols ? kernel_symbols_address(kernel->symbols, kernel->anchor) : 0;
	// Each boot puts the kernel elsewhere, but moves all of it by the same amount.
	uint64_t shift = anchor - kernel->anchor_address;
	// Without a build-id, another address shows another boot, and so perhaps another kernel.
	if (!anchor || (shift && !kernel->id.size))
		return !kernel->proper->id;

	scoped(map) struct map named = {0}, written = {0};
	map_put(&named, (uintptr_t)kernel->proper, true);
	if (!kernel->has_copy)
		find_loaded_modules(kernel, &named);
	vec_for_each(frame, &kernel->stacks->frames) {
		uint64_t moved = frame->module == kernel->proper ? shift : 0;
		struct kernel_symbol symbol;
		if (!frame->id || map_get(&named, (uintptr_t)frame->module) == MAP_NONE ||
		    !kernel_symbols_find(kernel->symbols, frame->offset + moved, &symbol) ||
		    strcmp(symbol.module, frame->module->path) != 0 ||
		    map_get(&written, symbol.start) != MAP_NONE)
			continue;
		map_put(&written, symbol.start, true);
		write_symbol(kernel, frame->module,
			     (struct trace_symbol){.start = symbol.start - moved,
						   .size = symbol.size,
						   .name = symbol.name});
	}
	return true;
}
