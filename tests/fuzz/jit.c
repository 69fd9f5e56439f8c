// The input is read as a perf map and as a jitdump, while it grows and when it is written anew.
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "language/jit/jit_dump.h"
#include "language/jit/jit_map.h"
#include "language/jit/jit_rules.h"
#include "scratch.h"
#include "targets.h"

#include <fcntl.h>

#define NAME "perf-1.map"

enum { MOST_PIECES = 16 };

void fuzz_jit(struct bytes input)
{
	scratch_write(NAME, (struct bytes){0});
	scoped(jit_process) struct jit_process process = {.own_pid = 1,
							  .users = {geteuid()},
							  .root_fd = -1,
							  .tmp_fd = dup(scratch.fd),
							  .trace = discarding_trace()};
	scoped(jit_map) struct jit_map map;
	scoped(jit_dump) struct jit_dump dump;
	jit_map_init(&map, &process);
	jit_dump_init(&dump, &process, NAME, openat(scratch.fd, NAME, O_RDONLY | O_CLOEXEC));

	const size_t sizes[] = {input.size / 2, input.size - input.size / 8, input.size / 3,
				input.size};
	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		scratch_write(NAME, (struct bytes){input.data, sizes[i]});
		jit_map_read(&map, monotonic_ns(), UINT64_MAX);
		jit_dump_read(&dump, monotonic_ns(), UINT64_MAX);
	}
	jit_map_finish(&map);
	scoped(unwind_table) struct unwind_table table;
	unwind_table_init(&table, &unwind_x86_64, &(struct elf_image){0});
	for (size_t i = 0; i < MIN(dump.pieces.all.count, MOST_PIECES); i++) {
		uint64_t address =
			dump.pieces.all.items[i].start + dump.pieces.all.items[i].size / 2;
		const struct jit_piece *piece = jit_pieces_find(&dump.pieces, address, INT64_MAX);
		if (piece && piece->rules_offset)
			REQUIRE(jit_rules_row(dump.file.fd, piece, address, &table).kind !=
					ROW_NONE ||
				!fuzz_expects_success);
	}
	REQUIRE(!fuzz_expects_success || process.symbol_count);
}
