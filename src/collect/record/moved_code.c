#include "collect/record/moved_code.h"

#include "base/macros.h"
#include "base/memory.h"

#include <unistd.h>

// Breakpoints, relocations and the jumps that count calls change up to this part of a page.
enum { COMPARED_BYTES = 4096, CHANGED_FRACTION = 3 };

enum likeness { LIKENESS_UNKNOWN, LIKENESS_SAME, LIKENESS_OTHER };

void moved_code_deinit(struct moved_code *moved)
{
	map_deinit(&moved->is_same_by_page);
}

// A copy in a memfd or on hugetlbfs may begin with its file's headers.
static bool may_hold_copy(const struct code_module *module, const struct code_module *original)
{
	const struct elf_image *a = &module->image, *b = &original->image;
	return module != original && original->type == TRACE_MODULE_FILE &&
	       (module->type == TRACE_MODULE_DYNAMIC ||
		(module->type == TRACE_MODULE_FILE &&
		 (!a->machine || (a->build_id_bytes && a->size < b->size &&
				  memcmp(a->build_id, b->build_id, sizeof(a->build_id)) == 0))));
}

// The end of a file's last mapping shows where the file was loaded.
static struct code_origin origin_by_host(struct code_module *host, const struct mapping_event *last,
					 const struct mapping *mapping)
{
	const struct elf_segment *data = NULL;
	vec_for_each(segment, &host->image.segments)
		data = segment->file_bytes ? segment : data;
	uint64_t end_offset = last->offset + (last->end - last->start);
	if (!data || end_offset - (data->offset + data->file_bytes) >= (uint64_t)getpagesize())
		return (struct code_origin){0};
	uint64_t loaded_at = last->start - last->offset + data->offset - data->address;
	struct code_origin origin = {0};
	uint64_t most_bytes = 0;
	vec_for_each(segment, &host->image.segments) {
		uint64_t start = MAX(loaded_at + segment->address, mapping->start);
		uint64_t end =
			MIN(loaded_at + segment->address + segment->file_bytes, mapping->end);
		if (!segment->is_executable || start >= end || end - start <= most_bytes)
			continue;
		most_bytes = end - start;
		origin = (struct code_origin){host, loaded_at + segment->address - segment->offset};
	}
	return origin;
}

struct origin_search {
	struct modules *modules;
	pid_t tid;
	const struct mapping *mapping;
	int64_t time_ns;
	struct code_origin origin;
};

static void try_host(void *context, const struct mapping_event *event)
{
	struct origin_search *search = context;
	if (search->origin.module || !event->host || event->end <= search->mapping->start ||
	    event->start >= search->mapping->end)
		return;
	struct code_module *host =
		modules_open(search->modules, search->tid, event->host, search->time_ns);
	if (host && may_hold_copy(search->mapping->module, host))
		search->origin = origin_by_host(host, event->host, search->mapping);
}

struct code_origin moved_code_find_origin(struct modules *modules, pid_t tid,
					  const struct address_space *space,
					  const struct mapping *mapping,
					  const struct mapping_event *event, int64_t time_ns)
{
	struct code_origin covered = address_space_origin_under(space, mapping);
	bool covers_file = covered.module && may_hold_copy(mapping->module, covered.module);
	if (covers_file && covered.module == space->program)
		return covered;
	struct origin_search search = {modules, tid, mapping, time_ns};
	// A library may have been unloaded, which the kernel does not report.
	if (covers_file && !event->is_listed)
		procfs_mappings(tid, try_host, &search);
	else
		try_host(&search, event);
	return search.origin;
}

static enum likeness compare(pid_t tid, const struct elf_image *image, uint64_t offset,
			     uint64_t address, size_t size)
{
	uint8_t live[COMPARED_BYTES], stored[COMPARED_BYTES];
	// To read a page that the program has yet to fill could cost it the huge page.
	if (procfs_page_is_absent(tid, address) ||
	    read_memory_of(tid, address, live, size) < size ||
	    !elf_image_read_offset(image, offset, stored, size))
		return LIKENESS_UNKNOWN;
	// Runs of padding are alike in any code, so they do not count.
	size_t changed = 0, kept = 0;
	bool is_blank = true;
	for (size_t i = 1; i < size; i++) {
		changed += live[i] != stored[i];
		kept += live[i] == stored[i] && stored[i] != stored[i - 1];
		is_blank &= !live[i];
	}
	if (is_blank)
		return LIKENESS_UNKNOWN;
	return changed * CHANGED_FRACTION <= changed + kept ? LIKENESS_SAME : LIKENESS_OTHER;
}

// A page that cannot be compared is taken for the file's, unless another of its mapping was not.
static bool page_is_same(struct moved_code *moved, pid_t tid, const struct mapping *mapping,
			 const struct elf_segment *segment, uint64_t pc)
{
	uint64_t page = pc - pc % COMPARED_BYTES, whole_mapping = mapping->start + 1;
	uint32_t known = map_get(&moved->is_same_by_page, page);
	if (known != MAP_NONE)
		return known;
	uint64_t bias = mapping->origin.bias, start = MAX(page, segment->offset + bias);
	uint64_t end = MIN(page + COMPARED_BYTES, segment->offset + segment->file_bytes + bias);
	enum likeness likeness = start <= pc && pc < end
					 ? compare(tid, &mapping->origin.module->image,
						   start - bias, start, end - start)
					 : LIKENESS_OTHER;
	if (likeness == LIKENESS_UNKNOWN)
		return map_get(&moved->is_same_by_page, whole_mapping) == MAP_NONE;
	map_put(&moved->is_same_by_page, page, likeness == LIKENESS_SAME);
	if (likeness == LIKENESS_OTHER)
		map_put(&moved->is_same_by_page, whole_mapping, false);
	return likeness == LIKENESS_SAME;
}

const struct mapping *moved_code_resolve(struct moved_code *moved, pid_t tid,
					 const struct mapping *mapping, uint64_t pc)
{
	if (!mapping || !mapping->origin.module)
		return mapping;
	struct code_origin origin = mapping->origin;
	vec_for_each(segment, &origin.module->image.segments) {
		if (!segment->is_executable ||
		    pc - origin.bias - segment->offset >= segment->file_bytes ||
		    (tid && !page_is_same(moved, tid, mapping, segment, pc)))
			continue;
		moved->found =
			(struct mapping){mapping->start, mapping->end, origin.bias, origin.module};
		return &moved->found;
	}
	return mapping;
}
