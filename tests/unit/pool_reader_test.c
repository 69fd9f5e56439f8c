// A record must not overtake what the kernel reports after the look, such as a library's mapping.
#include "base/cleanup.h"
#include "collect/link/pool_reader.h"

#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

static bool accept_thread(void *context, int32_t tid)
{
	(void)context;
	return tid == 1;
}

static bool count_record(void *count, uint16_t type, struct bytes payload)
{
	(void)type, (void)payload;
	++*(size_t *)count;
	return true;
}

static size_t count_read(struct pool_reader *reader)
{
	size_t count = 0;
	scoped(buffer) struct buffer scratch = {0};
	struct pool_visitor visitor = {accept_thread, count_record, &count, &scratch};
	assert_false(pool_reader_read(reader, &visitor, SIZE_MAX));
	return count;
}

static void add_record(struct pool_chunk *chunk)
{
	struct pool_record record = pool_record_of(1, 0);
	memcpy(chunk->records + chunk->filled, &record, sizeof(record));
	chunk->filled += sizeof(record);
}

static void test_a_record_waits_for_the_look_after_it(void **state)
{
	(void)state;
	struct pool_reader reader = {0};
	scoped_fd int fd = pool_reader_open(&reader);
	assert_true(fd >= 0);
	struct pool_chunk *chunk = pool_chunk_at(&reader.view, 0);
	reader.view.header->taken[0] = 1;
	chunk->tid = 1;
	chunk->sequence = ++reader.view.header->last_sequence;

	add_record(chunk);
	pool_reader_look(&reader);
	add_record(chunk);
	add_record(chunk);
	assert_int_equal(count_read(&reader), 1);
	assert_int_equal(count_read(&reader), 0);
	pool_reader_look(&reader);
	assert_int_equal(count_read(&reader), 2);
	assert_false(reader.is_damaged);
	pool_reader_deinit(&reader);
}

static void test_every_chunk_lies_at_its_place_in_the_file(void **state)
{
	(void)state;
	struct pool_reader reader = {0};
	scoped_fd int fd = pool_reader_open(&reader);
	for (uint32_t index = 0; index < reader.view.extent_count * POOL_EXTENT_CHUNKS;
	     index += index < 3 * POOL_EXTENT_CHUNKS ? 1 : POOL_EXTENT_CHUNKS - 1) {
		struct pool_chunk *chunk = pool_chunk_at(&reader.view, index);
		if (!chunk)
			abort();
		uint32_t *end = (uint32_t *)(chunk->records + POOL_CHUNK_ROOM);
		end[-1] = index + 1;
		uint32_t stored = 0;
		off_t offset = POOL_PAGE_BYTES + (off_t)(index + 1) * POOL_CHUNK_BYTES;
		assert_int_equal(pread(fd, &stored, sizeof(stored), offset - (off_t)sizeof(stored)),
				 sizeof(stored));
		assert_int_equal(stored, index + 1);
	}
	assert_non_null(reader.view.pieces[POOL_MOST_PIECES - 1]);
	pool_reader_deinit(&reader);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_record_waits_for_the_look_after_it),
		cmocka_unit_test(test_every_chunk_lies_at_its_place_in_the_file),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
