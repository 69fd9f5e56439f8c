#include "language/jit/jit_dump.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "language/jit/jit_rules.h"

enum {
	MAGIC = 0x4a695444,
	FILE_HEADER_BYTES = 40,
	RECORD_HEADER_BYTES = 16,
	LOAD_NAME_OFFSET = RECORD_HEADER_BYTES + 40,
	// The machine code at the end of a load, and unwind rules, are read only when needed.
	MOST_HEAD_BYTES = LOAD_NAME_OFFSET + JIT_MOST_NAME_BYTES,
	FLAG_ARCH_TIMESTAMP = 1,
	CODE_LOAD = 0,
	CODE_MOVE = 1,
	CODE_UNWINDING_INFO = 4,
};

void jit_dump_init(struct jit_dump *dump, struct jit_process *process, const char *path, int fd)
{
	*dump = (struct jit_dump){
		process, xstrdup(path), {fd, .checked_ns = MAX(process->started_ns, 0)}};
}

void jit_dump_deinit(struct jit_dump *dump)
{
	free(dump->path);
	close_fd(&dump->file.fd);
	map_deinit(&dump->load_of_index);
	vec_deinit(&dump->loads);
	jit_pieces_deinit(&dump->pieces);
}

static void abandon(struct jit_dump *dump, const char *why)
{
	dump->is_abandoned = true;
	jit_process_warn(dump->process,
			 error_new("%s %s, so code that it names after byte %llu is unnamed",
				   dump->path, why, (unsigned long long)dump->file.offset));
}

static void give_up_on_clock(struct jit_dump *dump)
{
	dump->has_own_clock = true;
	struct error *warning =
		error_new("the times in %s are not those of CLOCK_MONOTONIC, so code "
			  "whose address was reused may be misnamed",
			  dump->path);
	jit_process_warn(dump->process,
			 error_with_hint(warning,
					 "run the program without JITDUMP_USE_ARCH_TIMESTAMP, "
					 "and outside any time namespace"));
}

static void take_file_header(struct jit_dump *dump, struct reader in)
{
	uint32_t magic = reader_le32(&in);
	reader_le32(&in); // the version
	uint32_t size = reader_le32(&in);
	reader_take(&in, 3 * sizeof(uint32_t) + sizeof(uint64_t)); // machine, padding, pid and time
	uint64_t flags = reader_le64(&in);
	if (in.overrun)
		return;
	if (magic != MAGIC || size < FILE_HEADER_BYTES) {
		abandon(dump, "is not a jitdump");
		return;
	}
	if (flags & FLAG_ARCH_TIMESTAMP)
		give_up_on_clock(dump);
	dump->file.offset = size;
}

// A time outside the life of the process shows another clock as surely as the flag does.
static uint64_t time_of(struct jit_dump *dump, uint64_t stamp)
{
	if (!dump->has_own_clock && (stamp > (uint64_t)monotonic_ns() ||
				     (int64_t)stamp < dump->process->started_ns - NS_PER_SECOND))
		give_up_on_clock(dump);
	return dump->has_own_clock ? (uint64_t)jit_file_written_ns(&dump->file, dump->file.offset)
				   : stamp;
}

static void place_code(struct jit_dump *dump, struct trace_symbol symbol, struct jit_load load)
{
	// Times that were estimated are too rough to choose rules by.
	int64_t since_ns = dump->has_own_clock ? 0 : (int64_t)symbol.since_ns;
	dump->latest_ns = MAX(dump->latest_ns, since_ns);
	jit_pieces_add(&dump->pieces, (struct jit_piece){symbol.start, symbol.size, since_ns,
							 load.code_offset, load.rules_offset});
}

static void take_load(struct jit_dump *dump, struct reader in, uint64_t record_offset,
		      struct trace_symbol symbol)
{
	symbol.start = reader_le64(&in);
	symbol.size = reader_le64(&in);
	uint64_t index = reader_le64(&in);
	if (in.overrun)
		return;
	struct jit_load load = {record_offset + LOAD_NAME_OFFSET, 0, dump->next_rules_offset};
	dump->next_rules_offset = 0;
	uint64_t code_offset = load.name_offset + strnlen((const char *)in.next, in.left) + 1;
	if (code_offset <= dump->file.offset && symbol.size <= dump->file.offset - code_offset &&
	    memchr(in.next, 0, in.left))
		load.code_offset = code_offset;
	if (dump->loads.count >= JIT_MOST_REMEMBERED && trace_is_ring(dump->process->trace)) {
		dump->loads.count = 0;
		map_deinit(&dump->load_of_index);
	}
	if (dump->loads.count < JIT_MOST_SYMBOLS)
		map_put(&dump->load_of_index, index, (uint32_t)vec_push(&dump->loads, load));
	place_code(dump, symbol, load);
	jit_process_write(dump->process, symbol, (struct bytes){in.next, in.left});
}

static void take_move(struct jit_dump *dump, struct reader in, struct trace_symbol symbol)
{
	reader_le64(&in); // the old address
	symbol.start = reader_le64(&in);
	symbol.size = reader_le64(&in);
	uint32_t load = map_get(&dump->load_of_index, reader_le64(&in));
	if (in.overrun || load == MAP_NONE)
		return;
	place_code(dump, symbol, dump->loads.items[load]);
	uint8_t name[JIT_MOST_NAME_BYTES];
	uint64_t offset = dump->loads.items[load].name_offset;
	size_t size = MIN(sizeof(name), dump->file.end - offset);
	if (read_at(dump->file.fd, name, size, offset))
		jit_process_write(dump->process, symbol, (struct bytes){name, size});
}

// Returns its size, or 0 if it cannot be taken yet.
static uint32_t take_record(struct jit_dump *dump, struct reader in)
{
	uint32_t type = reader_le32(&in), size = reader_le32(&in);
	uint64_t stamp = reader_le64(&in), offset = dump->file.offset;
	if (in.overrun)
		return 0;
	if (size < RECORD_HEADER_BYTES) {
		abandon(dump, "is damaged");
		return 0;
	}
	struct reader body = reader_slice(&in, MIN(size, MOST_HEAD_BYTES) - RECORD_HEADER_BYTES);
	if (body.overrun)
		return 0;
	dump->file.offset += size;
	if (type == CODE_UNWINDING_INFO)
		dump->next_rules_offset =
			jit_rules_are_given(body) ? offset + RECORD_HEADER_BYTES : 0;
	if (type != CODE_LOAD && type != CODE_MOVE)
		return size;

	struct trace_symbol symbol = {.since_ns = time_of(dump, stamp)};
	reader_take(&body, 2 * sizeof(uint32_t) + sizeof(uint64_t)); // pid, tid and mapped address
	if (type == CODE_LOAD)
		take_load(dump, body, offset, symbol);
	else
		take_move(dump, body, symbol);
	return size;
}

static void take_records(void *context, struct bytes window)
{
	struct jit_dump *dump = context;
	struct reader in = reader_of(window.data, window.size);
	if (dump->is_abandoned)
		return;
	if (!dump->file.offset) {
		take_file_header(dump, in);
		return;
	}
	for (uint32_t size; (size = take_record(dump, in));)
		reader_take(&in, size);
}

void jit_dump_read(struct jit_dump *dump, int64_t now_ns, uint64_t most_bytes)
{
	struct stat status;
	if (!dump->is_abandoned && fstat(dump->file.fd, &status) == 0)
		jit_file_read(&dump->file, &status, now_ns, most_bytes, take_records, dump);
}
