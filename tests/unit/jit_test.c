// The test's own process plays the JIT compiler.
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/vec.h"
#include "language/jit/jit.h"
#include "store/trace/reader.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cmocka.h>

struct fixture {
	char *map_path, *dump_path, *other_path;
	int trace_fd;
	struct trace_writer *trace;
	struct jit_source *source;
	struct buffer symbols; // as "START+SIZE NAME;"
	VEC(int64_t) times;
};

static int set_up(void **state)
{
	struct fixture *test = *state = xcalloc(1, sizeof(*test));
	test->map_path = xasprintf("/tmp/perf-%d.map", getpid());
	test->dump_path = xasprintf("/tmp/jit-%d.dump", getpid());
	test->other_path = xasprintf("/tmp/jit-%d.other", getpid());
	unlink(test->map_path);
	test->trace_fd = memfd_create("trace", 0);
	assert_null(trace_writer_open(dup(test->trace_fd), &test->trace));
	test->source = jit_source_new(getpid(), test->trace, 7);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *test = *state;
	char *paths[] = {test->map_path, test->dump_path, test->other_path};
	for (size_t i = 0; i < COUNT_OF(paths); i++) {
		unlink(paths[i]);
		free(paths[i]);
	}
	assert_null(trace_writer_close(test->trace));
	close(test->trace_fd);
	jit_source_free(test->source);
	buffer_deinit(&test->symbols);
	vec_deinit(&test->times);
	free(test);
	return 0;
}

static void put(const char *path, int flags, const void *bytes, size_t size)
{
	scoped_fd int fd = open(path, O_WRONLY | O_CREAT | flags, 0600);
	assert_int_equal(write_all(fd, bytes, size), 0);
}

static void poll_source(struct fixture *test)
{
	jit_source_read(test->source, monotonic_ns(), false);
}

static void write_map(struct fixture *test, int flags, const char *text)
{
	put(test->map_path, flags, text, strlen(text));
	poll_source(test);
}

static struct error *note_symbol(void *context, const struct trace_record *record)
{
	struct fixture *test = context;
	const struct trace_symbol *symbol = &record->symbol;
	assert_int_equal(record->kind, TRACE_SYMBOL);
	assert_int_equal(symbol->module, 7);
	buffer_printf(&test->symbols, "%lx+%lx %s;", symbol->start, symbol->size, symbol->name);
	vec_push(&test->times, (int64_t)symbol->since_ns);
	return NULL;
}

static const char *symbols_so_far(struct fixture *test)
{
	struct trace_health health;
	test->symbols.size = test->times.count = 0;
	trace_writer_sync(test->trace);
	assert_null(trace_read(test->trace_fd, NULL, note_symbol, test, &health));
	return buffer_text(&test->symbols);
}

static const char *all_symbols(struct fixture *test)
{
	jit_source_read(test->source, monotonic_ns(), true);
	return symbols_so_far(test);
}

static void expect_warning(struct fixture *test, const char *part)
{
	scoped_error struct error *warning = jit_source_take_warning(test->source);
	assert_non_null(warning);
	assert_non_null(strstr(warning->message, part));
}

static void lines_are_read_as_people_write_them(void **state)
{
	struct fixture *test = *state;
	write_map(test, 0,
		  "10 2 plain\n0x20 0X3 with 0x\r\n\n  3A\t4  tabs & é \n40 0 empty\n50 5 last");
	assert_string_equal(all_symbols(test), "10+2 plain;20+3 with 0x;3a+4 tabs & é;50+5 last;");
	assert_null(jit_source_take_warning(test->source));
}

static void bad_lines_are_named_and_passed_over(void **state)
{
	struct fixture *test = *state;
	write_map(test, 0, "hello\n10\n-1 2 sign\nffffffffffffffff 2 wraps\n10 2 good\n");
	assert_string_equal(all_symbols(test), "10+2 good;");
	expect_warning(test, "'hello'");
}

static void a_partial_line_waits_for_its_end(void **state)
{
	struct fixture *test = *state;
	write_map(test, 0, "10 2 one\n20 2 t");
	assert_string_equal(symbols_so_far(test), "10+2 one;");
	write_map(test, O_APPEND, "wo\n");
	assert_string_equal(all_symbols(test), "10+2 one;20+2 two;");
}

static void a_huge_name_is_cut(void **state)
{
	struct fixture *test = *state;
	scoped_free char *text = xasprintf("10 2 %0200000d\n20 2 next\n", 0);
	write_map(test, 0, text);
	scoped_free char *expected = xasprintf("10+2 %04096d;20+2 next;", 0);
	assert_string_equal(all_symbols(test), expected);
}

static void one_poll_takes_only_part_of_a_large_map(void **state)
{
	enum { LINES = 100000 };
	struct fixture *test = *state;
	scoped(buffer) struct buffer text = {0};
	for (int line = 1; line <= LINES; line++)
		buffer_printf(&text, "%x 10 function_%d\n", 16 * line, line);
	write_map(test, 0, buffer_text(&text));
	symbols_so_far(test);
	assert_in_range(test->times.count, 1, LINES / 2);
	all_symbols(test);
	assert_int_equal(test->times.count, LINES);
}

static void a_rewritten_map_adds_only_what_changed(void **state)
{
	struct fixture *test = *state;
	write_map(test, 0, "10 2 a\n20 2 b\n");
	write_map(test, O_TRUNC, "10 2 c\n20 2 b\n30 2 d\n");
	write_map(test, O_TRUNC, "10 2 e\n");
	put(test->other_path, 0, "10 2 f\n", 7);
	assert_int_equal(rename(test->other_path, test->map_path), 0);
	assert_string_equal(all_symbols(test), "10+2 a;20+2 b;10+2 c;30+2 d;10+2 e;10+2 f;");
}

static void a_removed_map_is_read_to_its_end(void **state)
{
	struct fixture *test = *state;
	write_map(test, 0, "10 2 a\n");
	put(test->map_path, O_APPEND, "20 2 b\n", 7);
	unlink(test->map_path);
	assert_string_equal(all_symbols(test), "10+2 a;20+2 b;");
}

static void an_earlier_process_s_lines_are_not_used(void **state)
{
	struct fixture *test = *state;
	put(test->map_path, 0, "10 2 old\n", 9);
	struct timespec long_ago[] = {{1000}, {1000}};
	assert_int_equal(utimensat(AT_FDCWD, test->map_path, long_ago, 0), 0);
	poll_source(test);
	write_map(test, O_APPEND, "20 2 new\n");
	assert_string_equal(all_symbols(test), "20+2 new;");
}

static void entries_are_dated_in_order_between_polls(void **state)
{
	struct fixture *test = *state;
	int64_t before_ns = monotonic_ns();
	poll_source(test);
	sleep_ns(30 * NS_PER_MS);
	put(test->map_path, 0, "10 2 a\n10 2 b\n", 14);
	int64_t written_ns = monotonic_ns();
	sleep_ns(30 * NS_PER_MS);
	all_symbols(test);
	assert_in_range(test->times.items[0], before_ns, test->times.items[1] - 1);
	assert_in_range(test->times.items[1], before_ns, written_ns);
}

static void a_symbolic_link_is_refused(void **state)
{
	struct fixture *test = *state;
	put(test->other_path, 0, "10 2 a\n", 7);
	assert_int_equal(symlink(test->other_path, test->map_path), 0);
	assert_string_equal(all_symbols(test), "");
	expect_warning(test, "is a link");
}

static void a_hard_link_is_refused(void **state)
{
	struct fixture *test = *state;
	put(test->other_path, 0, "10 2 a\n", 7);
	assert_int_equal(link(test->other_path, test->map_path), 0);
	assert_string_equal(all_symbols(test), "");
	expect_warning(test, "is a link");
}

static void a_fifo_is_refused(void **state)
{
	struct fixture *test = *state;
	assert_int_equal(mkfifo(test->map_path, 0600), 0);
	assert_string_equal(all_symbols(test), "");
	expect_warning(test, "not a regular file");
}

static void another_user_s_map_is_refused(void **state)
{
	struct fixture *test = *state;
	put(test->map_path, 0, "10 2 a\n", 7);
	if (chown(test->map_path, getuid() + 1, -1)) {
		print_message("only root can give a file away\n");
		skip();
	}
	assert_string_equal(all_symbols(test), "");
	expect_warning(test, "another user");
}

static void append_words(struct buffer *out, const uint64_t *words, size_t count)
{
	buffer_append(out, words, count * sizeof(*words));
}

// A load of "first" with much code, a record of another type, a load of "second" at the same
// address, and a move of "first". Their times count up from `time`.
static void build_dump(struct buffer *out, uint64_t flags, uint64_t time)
{
	enum { CODE_BYTES = 100000 };
	append_words(out, (uint64_t[]){0x14a695444, 40, 0, time, flags}, 5);
	append_words(out,
		     (uint64_t[]){(uint64_t)(62 + CODE_BYTES) << 32, time, 0, 0x10, 0x10, 2, 1}, 7);
	buffer_append(out, "first", 6);
	memset(buffer_reserve(out, CODE_BYTES), 0x90, CODE_BYTES);
	out->size += CODE_BYTES;
	append_words(out, (uint64_t[]){2 | UINT64_C(24) << 32, time, 0}, 3);
	append_words(out, (uint64_t[]){UINT64_C(63) << 32, time + 1, 0, 0x10, 0x10, 3, 2}, 7);
	buffer_append(out, "second", 7);
	append_words(out, (uint64_t[]){1 | UINT64_C(64) << 32, time + 2, 0, 0x20, 0x10, 0x20, 2, 1},
		     8);
}

#define DUMP_SYMBOLS "10+2 first;10+3 second;20+2 first;"

static void a_dump_may_arrive_in_any_pieces(void **state)
{
	struct fixture *test = *state;
	scoped(buffer) struct buffer dump = {0};
	int64_t time = monotonic_ns() - 2;
	build_dump(&dump, 0, (uint64_t)time);
	put(test->dump_path, O_TRUNC, "", 0);
	assert_true(jit_is_dump_path(test->dump_path));
	jit_source_add_dump(test->source, test->dump_path);
	for (size_t at = 0, size; at < dump.size; at += size) {
		size = at < 200 || at + 2000 > dump.size ? 1 : 1000;
		put(test->dump_path, O_APPEND, dump.data + at, size);
		poll_source(test);
	}
	assert_string_equal(all_symbols(test), DUMP_SYMBOLS);
	for (int i = 0; i < 3; i++)
		assert_int_equal(test->times.items[i], time + i);
	assert_null(jit_source_take_warning(test->source));
}

static void check_foreign_clock(struct fixture *test, uint64_t flags, uint64_t time)
{
	scoped(buffer) struct buffer dump = {0};
	build_dump(&dump, flags, time);
	put(test->dump_path, O_TRUNC, "", 0);
	jit_source_add_dump(test->source, test->dump_path);
	int64_t before_ns = monotonic_ns();
	poll_source(test);
	put(test->dump_path, O_APPEND, dump.data, dump.size);
	assert_string_equal(all_symbols(test), DUMP_SYMBOLS);
	vec_for_each(since_ns, &test->times)
		assert_in_range(*since_ns, before_ns, monotonic_ns());
	expect_warning(test, "CLOCK_MONOTONIC");
}

static void cycle_counts_are_not_taken_for_times(void **state)
{
	check_foreign_clock(*state, 1, (uint64_t)monotonic_ns() - 2);
}

static void another_clock_is_noticed_without_the_flag(void **state)
{
	check_foreign_clock(*state, 0, (uint64_t)clock_read_ns(CLOCK_REALTIME));
}

static void damage_to_a_dump_loses_only_what_follows(void **state)
{
	struct fixture *test = *state;
	scoped(buffer) struct buffer dump = {0};
	build_dump(&dump, 0, (uint64_t)monotonic_ns() - 2);
	memset(dump.data + dump.size - 64, 0, 8);
	put(test->dump_path, O_TRUNC, dump.data, dump.size);
	jit_source_add_dump(test->source, test->dump_path);
	assert_string_equal(all_symbols(test), "10+2 first;10+3 second;");
	expect_warning(test, "is damaged");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(lines_are_read_as_people_write_them),
		TEST(bad_lines_are_named_and_passed_over),
		TEST(a_partial_line_waits_for_its_end),
		TEST(a_huge_name_is_cut),
		TEST(one_poll_takes_only_part_of_a_large_map),
		TEST(a_rewritten_map_adds_only_what_changed),
		TEST(a_removed_map_is_read_to_its_end),
		TEST(an_earlier_process_s_lines_are_not_used),
		TEST(entries_are_dated_in_order_between_polls),
		TEST(a_symbolic_link_is_refused),
		TEST(a_hard_link_is_refused),
		TEST(a_fifo_is_refused),
		TEST(another_user_s_map_is_refused),
		TEST(a_dump_may_arrive_in_any_pieces),
		TEST(cycle_counts_are_not_taken_for_times),
		TEST(another_clock_is_noticed_without_the_flag),
		TEST(damage_to_a_dump_loses_only_what_follows),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
