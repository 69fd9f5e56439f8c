#include "language/jit/jit.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "language/jit/jit_dump.h"
#include "language/jit/jit_map.h"

#include <fnmatch.h>

enum { MOST_DUMPS = 16 };

// Read from each file, in one poll and at the end.
#define POLL_BYTES (UINT64_C(1) << 19)
#define FINISH_BYTES (UINT64_C(1) << 32)

struct jit_source {
	struct jit_process process;
	struct jit_map map;
	VEC(struct jit_dump) dumps;
	int64_t dumps_read_ns;
	bool has_warned;
};

struct jit_source *jit_source_new(pid_t pid, struct trace_writer *trace, uint32_t module)
{
	struct jit_source *source = xcalloc(1, sizeof(*source));
	jit_process_init(&source->process, pid, trace, module);
	jit_map_init(&source->map, &source->process);
	return source;
}

void jit_source_free(struct jit_source *source)
{
	if (!source)
		return;
	vec_for_each(dump, &source->dumps)
		jit_dump_deinit(dump);
	vec_deinit(&source->dumps);
	jit_map_deinit(&source->map);
	jit_process_deinit(&source->process);
	free(source);
}

bool jit_is_dump_path(const char *path)
{
	return *path == '/' && fnmatch("jit-[0-9]*.dump", path_basename(path), 0) == 0;
}

void jit_source_add_dump(struct jit_source *source, const char *path)
{
	vec_for_each(dump, &source->dumps) {
		if (strcmp(dump->path, path) == 0)
			return;
	}
	if (source->dumps.count == MOST_DUMPS) {
		jit_process_warn(&source->process,
				 error_new("only the first %d jitdumps were read", MOST_DUMPS));
		return;
	}
	int fd = jit_process_open(&source->process, path);
	if (fd < 0)
		return;
	source->dumps_read_ns = 0;
	vec_resize(&source->dumps, source->dumps.count + 1);
	jit_dump_init(&vec_last(&source->dumps), &source->process, path, fd);
}

void jit_source_add_symbol(struct jit_source *source, struct trace_symbol symbol, struct bytes name)
{
	jit_process_write(&source->process, symbol, name);
}

static void read_dumps(struct jit_source *source, int64_t now_ns, uint64_t most_bytes)
{
	source->dumps_read_ns = now_ns;
	vec_for_each(dump, &source->dumps)
		jit_dump_read(dump, now_ns, most_bytes);
}

bool jit_source_find_rules(struct jit_source *source, uint64_t address, int64_t time_ns,
			   struct jit_ruled_code *code)
{
	if (source->dumps.count && time_ns >= source->dumps_read_ns)
		read_dumps(source, monotonic_ns(), POLL_BYTES);
	time_ns = time_ns ?: INT64_MAX;
	code->piece = NULL;
	vec_for_each(dump, &source->dumps) {
		const struct jit_piece *piece = jit_pieces_find(&dump->pieces, address, time_ns);
		if (piece && (!code->piece || piece->since_ns > code->piece->since_ns))
			*code = (struct jit_ruled_code){piece, dump->file.fd,
							dump->latest_ns > time_ns};
	}
	return code->piece && code->piece->rules_offset;
}

void jit_source_read(struct jit_source *source, int64_t now_ns, bool is_last)
{
	uint64_t most_bytes = is_last ? FINISH_BYTES : POLL_BYTES;
	jit_map_read(&source->map, now_ns, most_bytes);
	read_dumps(source, now_ns, most_bytes);
	if (is_last)
		jit_map_finish(&source->map);
}

struct error *jit_source_take_warning(struct jit_source *source)
{
	if (source->has_warned || !source->process.warning)
		return NULL;
	source->has_warned = true;
	return take_pointer(&source->process.warning);
}
