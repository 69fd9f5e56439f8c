// The input is read as a perf map and as a jitdump, while it grows and when it is written anew.
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "language/jit/jit_dump.h"
#include "language/jit/jit_map.h"
#include "scratch.h"
#include "targets.h"

#include <fcntl.h>

#define NAME "perf-1.map"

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
	REQUIRE(!fuzz_expects_success || process.symbol_count);
}
