#include "base/cleanup.h"
#include "base/file.h"
#include "base/vec.h"
#include "collect/remote/arrival.h"
#include "seeded.h"
#include "store/trace/codec.h"
#include "store/trace/format.h"
#include "store/trace/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cmocka.h>

enum { BLOCKS = 12, HEADER_BYTES = sizeof(struct trace_header) };

// Block N holds samples of thread N alone, so a reading shows which blocks it got, and how whole.
struct tally {
	uint64_t sums[BLOCKS];
};

struct built_trace {
	struct buffer bytes;
	size_t block_ends[BLOCKS];
	struct tally written;
};

static struct error *add_to_tally(void *context, const struct trace_record *record)
{
	const struct trace_sample *s = &record->sample;
	assert_int_equal(record->kind, TRACE_SAMPLE);
	assert_in_range(s->thread, 0, BLOCKS - 1);
	uint64_t *sum = &((struct tally *)context)->sums[s->thread];
	*sum = hash_u64(hash_u64(hash_u64(*sum + s->time_ns) + s->weight_ns) + s->stack) + s->cpu;
	return NULL;
}

static struct trace_writer *open_writer(int *fd)
{
	struct trace_writer *writer;
	*fd = memfd_create("trace", 0);
	assert_null(trace_writer_open(dup(*fd), &writer));
	return writer;
}

static int build_trace(void **state)
{
	struct built_trace *trace = *state = xcalloc(1, sizeof(*trace));
	scoped_fd int fd = -1;
	struct trace_writer *writer = open_writer(&fd);
	uint64_t seed = 7;
	for (uint32_t block = 0; block < BLOCKS; block++) {
		for (uint64_t left = 1 + seeded_below(&seed, 60); left; left--) {
			struct trace_record record = {TRACE_SAMPLE, .sample.thread = block};
			record.sample.time_ns = seeded_below(&seed, block % 2 ? UINT64_MAX : 99);
			record.sample.weight_ns = 1000000 + seeded_below(&seed, 2);
			record.sample.stack = (uint32_t)seeded_below(&seed, 5000);
			trace_write(writer, &record);
			add_to_tally(&trace->written, &record);
		}
		trace_writer_sync(writer);
		trace->block_ends[block] = trace_writer_stored_bytes(writer);
	}
	assert_null(trace_writer_close(writer));
	lseek(fd, 0, SEEK_SET);
	return read_to_end(fd, SIZE_MAX, &trace->bytes);
}

static int free_trace(void **state)
{
	buffer_deinit(&((struct built_trace *)*state)->bytes);
	free(*state);
	return 0;
}

static struct tally read_bytes(const uint8_t *bytes, size_t size, struct trace_health *health)
{
	scoped_fd int fd = memfd_create("copy", 0);
	struct tally tally = {0};
	assert_int_equal(write_all(fd, bytes, size), 0);
	assert_null(trace_read(fd, NULL, add_to_tally, &tally, health));
	return tally;
}

static size_t block_start(const struct built_trace *trace, size_t block)
{
	return block ? trace->block_ends[block - 1] : HEADER_BYTES;
}

static void test_a_trace_cut_at_any_byte_keeps_every_whole_block(void **state)
{
	const struct built_trace *trace = *state;
	for (size_t cut = 0; cut <= trace->bytes.size; cut++) {
		struct trace_health health;
		struct tally read = read_bytes(trace->bytes.data, cut, &health);
		size_t whole = 0;
		for (size_t block = 0; block < BLOCKS; block++) {
			bool is_whole = trace->block_ends[block] <= cut;
			assert_int_equal(read.sums[block],
					 is_whole ? trace->written.sums[block] : 0);
			whole += is_whole;
		}
		assert_int_equal(health.intact_blocks, whole);
		assert_int_equal(health.damaged_bytes, 0);
		assert_int_equal(health.cut_bytes,
				 cut < HEADER_BYTES ? 0 : cut - block_start(trace, whole));
	}
}

static void test_damage_costs_only_the_blocks_that_it_touches(void **state)
{
	const struct built_trace *trace = *state;
	uint64_t seed = 11;
	for (size_t at = HEADER_BYTES; at < trace->bytes.size; at++) {
		scoped_free uint8_t *copy = xmemdup(trace->bytes.data, trace->bytes.size);
		size_t end = at + 1 + (at % 8 ? 0 : seeded_below(&seed, 400));
		for (size_t i = at; i < end && i < trace->bytes.size; i++)
			copy[i] ^= (uint8_t)(1 + seeded_below(&seed, 255));
		struct trace_health health;
		struct tally read = read_bytes(copy, trace->bytes.size, &health);
		size_t lost_bytes = 0;
		for (size_t block = 0; block < BLOCKS; block++) {
			bool is_hit =
				at < trace->block_ends[block] && end > block_start(trace, block);
			assert_int_equal(read.sums[block], is_hit ? 0 : trace->written.sums[block]);
			lost_bytes +=
				is_hit ? trace->block_ends[block] - block_start(trace, block) : 0;
		}
		assert_int_equal(health.damaged_bytes + health.cut_bytes, lost_bytes);
	}
}

static struct error *check_module(void *context, const struct trace_record *record)
{
	const struct trace_module *module = &record->module;
	assert_int_equal(record->kind, TRACE_MODULE);
	assert_int_equal(module->id, UINT32_MAX);
	assert_string_equal(module->path, "/opt/café/a b");
	assert_string_equal(module->root, "");
	assert_int_equal(module->build_id.size, 3);
	assert_memory_equal(module->build_id.data, "\0\1\2", 3);
	assert_int_equal(module->modified_ns, UINT64_MAX);
	assert_int_equal(module->image.size, 0);
	++*(int *)context;
	return NULL;
}

static struct error *touch_record(void *context, const struct trace_record *record)
{
	if (record->kind == TRACE_MODULE)
		*(size_t *)context += strlen(record->module.path) + record->module.build_id.size;
	return NULL;
}

static void encode_modules(struct buffer *payload)
{
	scoped(trace_encoder) struct trace_encoder encoder = {0};
	struct trace_module module = {UINT32_MAX, .path = "/opt/café/a b",
				      .build_id = {(const uint8_t *)"\0\1\2", 3},
				      .modified_ns = UINT64_MAX};
	for (int i = 0; i < 3; i++)
		trace_encode(&encoder, &(struct trace_record){TRACE_MODULE, .module = module});
	trace_encoder_finish(&encoder, payload);
}

static void test_text_bytes_and_extreme_numbers_come_back(void **state)
{
	(void)state;
	scoped(buffer) struct buffer payload = {0};
	encode_modules(&payload);
	int seen = 0;
	struct payload_health health;
	assert_null(trace_decode((struct bytes){payload.data, payload.size}, NULL, check_module,
				 &seen, &health));
	assert_false(health.is_malformed);
	assert_int_equal(seen, 3);
}

static void test_a_forged_payload_stays_inside_its_bytes(void **state)
{
	(void)state;
	scoped(buffer) struct buffer payload = {0};
	encode_modules(&payload);
	uint64_t seed = 3;
	int refused = 0;
	for (int round = 0; round < 20000; round++) {
		scoped_free uint8_t *copy = xmemdup(payload.data, payload.size);
		for (int i = 0; i <= round % 3; i++)
			copy[seeded_below(&seed, payload.size)] = (uint8_t)seeded_below(&seed, 256);
		size_t touched = 0;
		struct payload_health health;
		assert_null(trace_decode((struct bytes){copy, payload.size}, NULL, touch_record,
					 &touched, &health));
		assert_true(touched <= payload.size);
		refused += health.is_malformed;
	}
	assert_true(refused > 1000);
}

static void test_a_failed_write_is_noted_in_the_header(void **state)
{
	(void)state;
	scoped_fd int fd = -1;
	struct trace_writer *writer = open_writer(&fd);
	struct rlimit before;
	getrlimit(RLIMIT_FSIZE, &before);
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){HEADER_BYTES + 10, before.rlim_max});
	trace_write(writer, &(struct trace_record){TRACE_SAMPLE});
	scoped_error struct error *err = trace_writer_close(writer);
	setrlimit(RLIMIT_FSIZE, &before);

	struct trace_health health;
	assert_non_null(err);
	assert_null(trace_read(fd, NULL, add_to_tally, &(struct tally){0}, &health));
	assert_int_equal(health.write_errnum, EFBIG);
	assert_int_equal(health.cut_bytes, 10);
}

static struct error *count_record(void *count, const struct trace_record *record)
{
	(void)record;
	++*(uint32_t *)count;
	return NULL;
}

// The stacks of a deep recursion pack better than anything else that is written.
static void test_the_most_regular_trace_is_not_overpacked(void **state)
{
	(void)state;
	enum { STACKS = 2000000, FRAME = 200 };
	scoped_fd int fd = -1;
	struct trace_writer *writer = open_writer(&fd);
	for (uint32_t id = 1; id <= STACKS; id++)
		trace_write(writer,
			    &(struct trace_record){TRACE_STACK, .stack = {id, id - 1, FRAME}});
	assert_null(trace_writer_close(writer));
	struct trace_health health;
	uint32_t count = 0;
	assert_null(trace_read(fd, NULL, count_record, &count, &health));
	assert_int_equal(count, STACKS);
	// Its five bytes for each stack need none of the free allowance.
	assert_true(5 * STACKS < TRACE_MOST_EXPANSION * health.read_bytes);
}

struct allocation {
	uint64_t time_ns;
	uint8_t heap;
	const char *arena;
};

enum { ALLOCATION = TRACE_FIRST_OWN_KIND + 1, ALLOCATIONS = 30, HEAPS = 3 };

static const struct trace_layout allocation_layout = {
	ALLOCATION,
	{TRACE_COLUMN(TRACE_DELTA, struct allocation, time_ns),
	 TRACE_ENUM_COLUMN(HEAPS, struct allocation, heap),
	 TRACE_COLUMN(TRACE_TEXT, struct allocation, arena)}};

// As an earlier release would have had it.
static const struct trace_layout older_layout = {
	ALLOCATION,
	{TRACE_COLUMN(TRACE_DELTA, struct allocation, time_ns),
	 TRACE_ENUM_COLUMN(HEAPS - 1, struct allocation, heap)}};

static void write_allocations(struct trace_writer *writer)
{
	for (uint32_t i = 0; i < ALLOCATIONS; i++) {
		trace_write(writer,
			    &(struct trace_record){TRACE_MODULE, .module = {i, .root = "/proc"}});
		trace_write_own(writer, &allocation_layout,
				&(struct allocation){1000 * (uint64_t)i, i % HEAPS, "main"});
	}
	assert_null(trace_writer_close(writer));
}

struct allocations_seen {
	uint32_t modules, with_root, allocations, with_arena;
	uint64_t unknown;
};

static struct error *see_allocation(void *context, const struct trace_record *record)
{
	struct allocations_seen *seen = context;
	if (record->kind == TRACE_MODULE) {
		assert_int_equal(record->module.id, seen->modules++);
		seen->with_root += *record->module.root != 0;
		return NULL;
	}
	const struct allocation *allocation = record->own;
	assert_int_equal(record->kind, ALLOCATION);
	assert_int_equal(allocation->time_ns, 1000 * (seen->modules - 1));
	assert_int_equal(allocation->heap, (seen->modules - 1) % HEAPS);
	seen->allocations++;
	seen->with_arena += allocation->arena && strcmp(allocation->arena, "main") == 0;
	return NULL;
}

static struct allocations_seen read_allocations(int fd, const struct trace_layout *layout)
{
	struct allocations_seen seen = {0};
	struct trace_health health;
	assert_null(trace_read(fd, (const struct trace_layout *[]){layout, NULL}, see_allocation,
			       &seen, &health));
	assert_int_equal(health.damaged_bytes + health.cut_bytes, 0);
	assert_int_equal(seen.modules, ALLOCATIONS);
	seen.unknown = health.unknown_records;
	return seen;
}

static void test_a_kind_of_an_analysis_is_read_as_far_as_it_is_known(void **state)
{
	(void)state;
	scoped_fd int fd = -1;
	write_allocations(open_writer(&fd));
	struct allocations_seen seen = read_allocations(fd, &allocation_layout);
	assert_int_equal(seen.with_arena, ALLOCATIONS);
	assert_int_equal(seen.unknown, 0);

	seen = read_allocations(fd, &older_layout);
	assert_int_equal(seen.allocations, ALLOCATIONS / HEAPS * (HEAPS - 1));
	assert_int_equal(seen.with_arena, 0);
	assert_int_equal(seen.unknown, ALLOCATIONS);

	seen = read_allocations(fd, NULL);
	assert_int_equal(seen.allocations, 0);
	assert_int_equal(seen.unknown, ALLOCATIONS);
}

static void test_a_kind_of_an_analysis_arrives_from_a_remote_target(void **state)
{
	(void)state;
	scoped(trace_encoder) struct trace_encoder encoder = {0};
	for (uint32_t i = 0; i < ALLOCATIONS; i++) {
		struct trace_module module = {i, TRACE_MODULE_KERNEL, .root = "/proc/1/root"};
		trace_encode(&encoder, &(struct trace_record){TRACE_MODULE, .module = module});
		trace_encode_own(&encoder, &allocation_layout,
				 &(struct allocation){1000 * (uint64_t)i, i % HEAPS, "main"});
	}
	scoped(buffer) struct buffer payload = {0};
	trace_encoder_finish(&encoder, &payload);
	struct {
		struct trace_header header;
		struct trace_block block;
	} start = {.block = {TRACE_BLOCK_MARKER, .stored_bytes = (uint32_t)payload.size}};

	scoped_fd int fd = -1;
	struct wire wire = {0};
	scoped(arrival) struct arrival arrival = {open_writer(&fd), &wire, "host"};
	arrival_take(&arrival, (struct bytes){(const uint8_t *)&start, sizeof(start)});
	arrival_take(&arrival, (struct bytes){payload.data, payload.size});
	trace_writer_sync(arrival.trace);
	assert_false(wire.is_garbled);
	struct allocations_seen seen = read_allocations(fd, &allocation_layout);
	assert_int_equal(seen.with_arena, ALLOCATIONS);
	assert_int_equal(seen.with_root, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_trace_cut_at_any_byte_keeps_every_whole_block),
		cmocka_unit_test(test_damage_costs_only_the_blocks_that_it_touches),
		cmocka_unit_test(test_text_bytes_and_extreme_numbers_come_back),
		cmocka_unit_test(test_a_forged_payload_stays_inside_its_bytes),
		cmocka_unit_test(test_a_failed_write_is_noted_in_the_header),
		cmocka_unit_test(test_the_most_regular_trace_is_not_overpacked),
		cmocka_unit_test(test_a_kind_of_an_analysis_is_read_as_far_as_it_is_known),
		cmocka_unit_test(test_a_kind_of_an_analysis_arrives_from_a_remote_target),
	};
	return cmocka_run_group_tests(tests, build_trace, free_trace);
}
