#include "language/jit/jit_map.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"

#include <ctype.h>
#include <xxhash.h>

enum { FINGERPRINT_BYTES = 512 };

// The clock that stamps files lags by up to a tick of the kernel's.
#define FILE_CLOCK_LAG_NS (10 * NS_PER_MS)

void jit_map_init(struct jit_map *map, struct jit_process *process)
{
	*map = (struct jit_map){process,
				xasprintf("/tmp/perf-%d.map", process->own_pid),
				{.fd = -1, .checked_ns = MAX(process->started_ns, 0)}};
}

void jit_map_deinit(struct jit_map *map)
{
	free(map->path);
	close_fd(&map->file.fd);
	map_deinit(&map->last_entry);
}

// Reads a number and the blanks after it, of which there must be one.
static bool read_hexadecimal(char **text, uint64_t *number)
{
	if (!isxdigit((unsigned char)**text))
		return false;
	*number = strtoull(*text, text, 16);
	size_t blanks = strspn(*text, " \t");
	*text += blanks;
	return blanks;
}

// The line ends just before file.offset.
static void take_line(struct jit_map *map, struct bytes line)
{
	while (line.size && isspace(line.data[line.size - 1]))
		line.size--;
	scoped_free char *text = xstrndup((const char *)line.data, line.size);
	char *rest = text + strspn(text, " \t");
	struct trace_symbol symbol = {0};
	if (!*rest)
		return;
	if (!read_hexadecimal(&rest, &symbol.start) || !read_hexadecimal(&rest, &symbol.size)) {
		jit_process_warn(map->process,
				 error_new("%s has lines that are not 'START SIZE NAME', "
					   "such as '%.60s'",
					   map->path, text));
		return;
	}
	struct bytes name = {(const uint8_t *)rest, strlen(rest)};
	uint32_t hash = (uint32_t)XXH3_64bits_withSeed(name.data, name.size, symbol.size) >> 1;
	if (map->is_rereading && map_get(&map->last_entry, symbol.start) == hash)
		return;
	if (map->last_entry.count >= JIT_MOST_REMEMBERED && trace_is_ring(map->process->trace))
		map_deinit(&map->last_entry);
	map_put(&map->last_entry, symbol.start, hash);
	symbol.since_ns = (uint64_t)jit_file_written_ns(&map->file, map->file.offset);
	jit_process_write(map->process, symbol, name);
}

static void take_lines(void *context, struct bytes window)
{
	struct jit_map *map = context;
	struct reader in = reader_of(window.data, window.size);
	while (in.left) {
		const uint8_t *line_end = memchr(in.next, '\n', in.left);
		if (!line_end && in.left < JIT_FILE_WINDOW)
			return;
		size_t size = line_end ? (size_t)(line_end - in.next) + 1 : in.left;
		struct bytes line = {reader_take(&in, size), size};
		map->file.offset += size;
		if (!map->in_long_line)
			take_line(map, line);
		map->in_long_line = !line_end;
	}
}

// Of the first and last bytes that were taken.
static uint64_t fingerprint_of(const struct jit_file *file)
{
	uint8_t bytes[2 * FINGERPRINT_BYTES];
	size_t size = MIN(file->offset, FINGERPRINT_BYTES);
	bool whole = read_at(file->fd, bytes, size, 0) &&
		     read_at(file->fd, bytes + size, size, file->offset - size);
	return whole ? XXH3_64bits(bytes, 2 * size) : 0;
}

// Some runtimes write the whole map afresh each time, in place or under another name first.
static bool was_rewritten(const struct jit_map *map, const struct stat *status)
{
	if (status->st_ino != map->status.st_ino || status->st_size < map->status.st_size)
		return true;
	if (status->st_size == map->status.st_size)
		return file_modified_ns(status) != file_modified_ns(&map->status);
	return fingerprint_of(&map->file) != map->fingerprint;
}

static void start_over(struct jit_map *map, const struct stat *status)
{
	struct jit_file *file = &map->file;
	// What an earlier process with this PID left is passed over, in case this one appends to
	// it.
	bool is_stale = jit_modified_ns(status) < map->process->started_ns - FILE_CLOCK_LAG_NS;
	file->offset = file->begin = file->end = is_stale ? (uint64_t)status->st_size : 0;
	map->in_long_line = false;
	map->is_rereading = true;
}

void jit_map_read(struct jit_map *map, int64_t now_ns, uint64_t most_bytes)
{
	// A file that has been removed is still read through its descriptor.
	int fd = jit_process_open(map->process, map->path);
	if (fd >= 0) {
		close_fd(&map->file.fd);
		map->file.fd = fd;
	}
	struct stat status;
	if (map->file.fd < 0 || fstat(map->file.fd, &status)) {
		map->file.checked_ns = now_ns;
		return;
	}
	uint64_t offset_before = map->file.offset;
	bool rewritten = was_rewritten(map, &status);
	if (rewritten)
		start_over(map, &status);
	jit_file_read(&map->file, &status, now_ns, most_bytes, take_lines, map);
	if (rewritten || map->file.offset != offset_before)
		map->fingerprint = fingerprint_of(&map->file);
	map->is_rereading &= map->file.offset < map->file.end || !map->file.end;
	map->status = status;
}

static void take_last_line(void *context, struct bytes window)
{
	struct jit_map *map = context;
	map->file.offset += window.size;
	if (!map->in_long_line && window.size < JIT_FILE_WINDOW)
		take_line(map, window);
}

void jit_map_finish(struct jit_map *map)
{
	jit_file_read(&map->file, &map->status, map->file.checked_ns, 1, take_last_line, map);
}
