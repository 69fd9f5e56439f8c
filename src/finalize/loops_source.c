#include "finalize/loops_source.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <sys/stat.h>

enum { MOST_SOURCE_BYTES = 1 << 26 };

void loop_sources_deinit(struct loop_sources *sources)
{
	vec_for_each(lines, &sources->files)
		vec_deinit(lines);
	vec_deinit(&sources->files);
	map_deinit(&sources->by_path);
}

static void scan_file(const char *path, uint64_t built_ns, source_line_list *lines)
{
	scoped(buffer) struct buffer text = {0};
	scoped_fd int fd = *path == '/' && can_scan_loops(path) ? open_regular(path) : -1;
	struct stat status;
	if (fd < 0 || fstat(fd, &status) || (built_ns && file_modified_ns(&status) > built_ns))
		return;
	if (status.st_size && !read_to_end(fd, MOST_SOURCE_BYTES, &text))
		scan_loops((struct bytes){text.data, text.size}, lines);
}

// False if the source is not at hand.
static bool look_up(struct loop_sources *sources, const struct routine *routine,
		    const struct code_loop *loop, struct source_line *line)
{
	uint32_t fresh = (uint32_t)sources->files.count;
	uint32_t index = map_intern(&sources->by_path, (uintptr_t)loop->file, fresh);
	if (index == fresh) {
		vec_resize(&sources->files, fresh + 1);
		scan_file(loop->file, sources->built_ns, &vec_last(&sources->files));
	}
	const source_line_list *lines = &sources->files.items[index];
	if (!loop->line || loop->line >= lines->count)
		return false;
	*line = lines->items[loop->line];
	// A loop around a lambda is not one of the lambda's.
	const struct source_function *holder = &routine->calls.items[loop->call].callee;
	if (holder->file == loop->file && line->loop_line < holder->line)
		line->loop_line = 0;
	return true;
}

static bool same_statement(const struct code_loop *loop, const struct code_loop *other)
{
	return other && loop->call == other->call && loop->file == other->file &&
	       loop->line == other->line;
}

// clang gives all of a vector loop the place of its body, which may be an inlined call.
static void look_in_callers(struct loop_sources *sources, const struct routine *routine,
			    struct code_loop *loop, const struct code_loop *parent)
{
	struct code_loop lifted = *loop;
	struct source_line line = {0};
	while (!line.loop_line) {
		const struct routine_call *call = &routine->calls.items[lifted.call];
		if (lifted.call <= (parent ? parent->call : 0))
			return;
		lifted.call = call->parent;
		lifted.file = call->file;
		lifted.line = call->line;
		if (!look_up(sources, routine, &lifted, &line))
			return;
	}
	lifted.line = line.loop_line;
	if (!same_statement(&lifted, parent))
		*loop = lifted;
}

// Returns whether the loop is only a part of its parent.
static bool refine(struct loop_sources *sources, const struct routine *routine,
		   struct code_loop *loop, const struct code_loop *parent)
{
	struct source_line line;
	if (!look_up(sources, routine, loop, &line))
		return false;
	if (!line.loop_line) {
		if (!line.starts_with_call)
			look_in_callers(sources, routine, loop, parent);
		return false;
	}
	struct code_loop stated = *loop;
	stated.line = line.loop_line;
	bool repeats = same_statement(&stated, parent);
	if (repeats && line.starts_with_call)
		return false;
	*loop = stated;
	return repeats && !line.starts_several && loop->vectorization == parent->vectorization;
}

void loop_sources_refine(struct loop_sources *sources, const struct routine *routine,
			 struct code_place *places, size_t count, code_loop_list *loops)
{
	struct code_loop *all = loops->items;
	scoped_free uint32_t *renumbered = xcalloc(loops->count, sizeof(*renumbered));
	uint32_t kept = 0;
	for (size_t i = 0; i < loops->count; i++) {
		struct code_loop loop = all[i];
		loop.parent = loop.parent == NO_INDEX ? NO_INDEX : renumbered[loop.parent];
		bool merges = refine(sources, routine, &loop,
				     loop.parent == NO_INDEX ? NULL : &all[loop.parent]);
		renumbered[i] = merges ? loop.parent : kept;
		if (!merges)
			all[kept++] = loop;
	}
	loops->count = kept;
	for (size_t i = 0; i < count; i++) {
		if (places[i].loop != NO_INDEX)
			places[i].loop = renumbered[places[i].loop];
	}
}
