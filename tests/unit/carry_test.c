// What a ring buffer carries across a sweep, and the ids that it gives out after four billion.
#include "base/cleanup.h"
#include "seeded.h"
#include "store/trace/carry.h"
#include "store/trace/hidden_symbols.h"
#include "store/trace/writer.h"

#include <setjmp.h>
#include <sys/mman.h>

#include <cmocka.h>

enum { TRIALS = 500, SYMBOLS = 30, ADDRESSES = 64, MODULES = 2, ROUNDS = 1000 };

static void a_symbol_is_hidden_once_later_ones_have_all_its_addresses(void **state)
{
	(void)state;
	uint64_t seed = 1;
	for (unsigned trial = 0; trial < TRIALS; trial++) {
		struct trace_symbol symbols[SYMBOLS];
		size_t owners[MODULES][2 * ADDRESSES] = {0};
		for (size_t i = 0; i < SYMBOLS; i++) {
			struct trace_symbol symbol = {(uint32_t)seeded_below(&seed, MODULES),
						      seeded_below(&seed, ADDRESSES),
						      1 + seeded_below(&seed, ADDRESSES / 4)};
			for (uint64_t at = symbol.start; at < symbol.start + symbol.size; at++)
				owners[symbol.module][at] = i + 1;
			symbols[i] = symbol;
		}
		bool is_seen[SYMBOLS + 1] = {0};
		for (size_t module = 0; module < MODULES; module++) {
			for (size_t at = 0; at < 2 * (size_t)ADDRESSES; at++)
				is_seen[owners[module][at]] = true;
		}
		scoped_free bool *is_hidden = find_hidden_symbols(symbols, SYMBOLS);
		for (size_t i = 0; i < SYMBOLS; i++)
			assert_int_equal(is_hidden[i], !is_seen[i + 1]);
	}
}

static void count_by_kind(void *counts, const struct trace_record *record)
{
	((size_t *)counts)[record->kind]++;
}

// The first process lives on and holds its stack. Each round has another, and an event with no end.
static void it_carries_as_much_after_many_rounds_as_after_few(void **state)
{
	(void)state;
	scoped(carry) struct carry carry = {0};
	for (uint32_t id = 1; id <= ROUNDS; id++) {
		uint32_t stack = RESERVED_STACKS + 2 * id;
		const struct trace_record records[] = {
			{TRACE_PROCESS, .process = {id, id, "process"}},
			{TRACE_THREAD, .thread = {id, id, id, .name = "thread"}},
			{TRACE_MODULE, .module = {id, .path = "file"}},
			{TRACE_SYMBOL, .symbol = {1, 100, 10, id, "code"}},
			{TRACE_FRAME, .frame = {id, id, 5}},
			{TRACE_STACK, .stack = {stack, STACK_ROOT, id}},
			{TRACE_STACK, .stack = {stack + 1, stack, id}},
			{TRACE_NAME, .name = {id, "task"}},
			{TRACE_CALL_COUNT, .call_count = {id, id, 5, 1, ""}},
			{TRACE_ANNOTATION,
			 .annotation = {id, ANNOTATION_KEYED_BEGIN, id, 0, id, id}},
			{TRACE_ANNOTATION, .annotation = {id, ANNOTATION_EVENT_BEGIN, 1, 0, 1}},
		};
		for (size_t i = 0; i < sizeof(records) / sizeof(*records); i++)
			carry_note(&carry, &records[i]);
		carry_keep(&carry, TRACE_PROCESS, 1);
		carry_keep(&carry, TRACE_THREAD, 1);
		carry_keep(&carry, TRACE_MODULE, 1);
		carry_keep(&carry, TRACE_STACK, RESERVED_STACKS + 3);
		carry_sweep(&carry, id);
	}
	size_t counts[TRACE_KINDS] = {0};
	carry_restate(&carry, count_by_kind, counts);
	static const size_t expected[TRACE_KINDS] = {
		[TRACE_PROCESS] = 1, [TRACE_THREAD] = 1,     [TRACE_MODULE] = 1,
		[TRACE_SYMBOL] = 1,  [TRACE_FRAME] = 1,	     [TRACE_STACK] = 2,
		[TRACE_NAME] = 1,    [TRACE_CALL_COUNT] = 1, [TRACE_ANNOTATION] = 1 + 16};
	assert_memory_equal(counts, expected, sizeof(expected));
}

static void ids_wrap_around_and_pass_over_those_that_are_kept(void **state)
{
	(void)state;
	struct trace_writer *trace;
	assert_null(trace_writer_open(memfd_create("trace", 0), &trace));
	trace_writer_keep_last(trace, (struct trace_ring){1, .folder_fd = -1});
	trace_write(trace, &(struct trace_record){TRACE_STACK, .stack = {RESERVED_STACKS}});
	trace_write(trace, &(struct trace_record){TRACE_STACK,
						  .stack = {RESERVED_STACKS + 2, RESERVED_STACKS}});
	trace_keep(trace, TRACE_STACK, RESERVED_STACKS + 2);
	trace_sweep(trace, 0);
	uint32_t last = UINT32_MAX - 2;
	assert_int_equal(trace_next_id(trace, TRACE_STACK, &last), UINT32_MAX - 1);
	assert_int_equal(trace_next_id(trace, TRACE_STACK, &last), RESERVED_STACKS + 1);
	assert_int_equal(trace_next_id(trace, TRACE_STACK, &last), RESERVED_STACKS + 3);
	assert_null(trace_writer_close(trace));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_symbol_is_hidden_once_later_ones_have_all_its_addresses),
		cmocka_unit_test(it_carries_as_much_after_many_rounds_as_after_few),
		cmocka_unit_test(ids_wrap_around_and_pass_over_those_that_are_kept),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
