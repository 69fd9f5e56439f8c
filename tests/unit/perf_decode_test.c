#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "collect/perf/perf_decode.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { PID = 70, TID = 71, CPU = 3, TIME_NS = 123456789, ID = 42, IP = 0x401000, OTHER = 999 };

struct field {
	uint64_t bit, value;
};

// In the order of perf_event_open(2).
static const struct field leading[] = {
	{PERF_SAMPLE_IDENTIFIER, ID},
	{PERF_SAMPLE_IP, IP},
	{PERF_SAMPLE_TID, (uint64_t)TID << 32 | PID},
	{PERF_SAMPLE_TIME, TIME_NS},
	{PERF_SAMPLE_ADDR, OTHER},
	{PERF_SAMPLE_ID, ID},
	{PERF_SAMPLE_STREAM_ID, OTHER},
	{PERF_SAMPLE_CPU, CPU},
};
static const struct field trailing[] = {
	{PERF_SAMPLE_TID, (uint64_t)TID << 32 | PID},
	{PERF_SAMPLE_TIME, TIME_NS},
	{PERF_SAMPLE_ID, ID},
	{PERF_SAMPLE_STREAM_ID, OTHER},
	{PERF_SAMPLE_CPU, CPU},
	{PERF_SAMPLE_IDENTIFIER, ID},
};

static void append_fields(struct buffer *out, uint64_t chosen, const struct field *fields,
			  size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_append(out, &fields[i].value, chosen & fields[i].bit ? sizeof(uint64_t) : 0);
}

static void check_stamp(uint64_t chosen, uint32_t type, const struct buffer *body)
{
	struct perf_event_attr attributes = {.sample_type = chosen, .sample_id_all = 1};
	struct perf_stamp stamp = perf_decode_stamp(
		&attributes, &(struct perf_record){type, 0, {body->data, body->size}});
	assert_int_equal(stamp.pid, chosen & PERF_SAMPLE_TID ? PID : UNKNOWN_NUMBER);
	assert_int_equal(stamp.tid, chosen & PERF_SAMPLE_TID ? TID : UNKNOWN_NUMBER);
	assert_int_equal(stamp.cpu, chosen & PERF_SAMPLE_CPU ? CPU : UNKNOWN_NUMBER);
	assert_int_equal(stamp.time_ns, chosen & PERF_SAMPLE_TIME ? TIME_NS : 0);
	assert_int_equal(stamp.event_id,
			 chosen & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER) ? ID : 0);
}

static void test_a_stamp_is_found_with_any_choice_of_fields(void **state)
{
	(void)state;
	for (unsigned subset = 0; subset < 1U << COUNT_OF(leading); subset++) {
		uint64_t chosen = 0;
		for (size_t i = 0; i < COUNT_OF(leading); i++)
			chosen |= subset >> i & 1 ? leading[i].bit : 0;
		scoped(buffer) struct buffer sample = {0}, name = {0};
		append_fields(&sample, chosen, leading, COUNT_OF(leading));
		check_stamp(chosen, PERF_RECORD_SAMPLE, &sample);
		buffer_append(&name, "pid tid program", 16);
		append_fields(&name, chosen, trailing, COUNT_OF(trailing));
		check_stamp(chosen, PERF_RECORD_COMM, &name);
	}
}

static void test_a_sample_is_taken_apart_and_refused_if_cut(void **state)
{
	(void)state;
	struct perf_event_attr attributes = {
		.sample_type =
			PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_period = 1000,
		.sample_regs_user = 1 << 1 | 1 << 8 | 1 << 9 | 1 << 23, // bx, ip, flags and r15
	};
	const uint64_t words[] = {
		5,
		PERF_CONTEXT_KERNEL,
		0xa1,
		0xa2,
		PERF_CONTEXT_USER,
		0xb1, // the chain
		PERF_SAMPLE_REGS_ABI_64,
		0xc1,
		IP,
		OTHER,
		0xc2, // the registers
		16,
		0xd1,
		OTHER,
		8, // a copy of 16 bytes, of which 8 are stack
	};
	struct perf_sample sample;
	for (size_t size = 0; size < sizeof(words); size++) {
		scoped_free uint8_t *exact = xmemdup(words, size);
		assert_false(perf_decode_sample(
			&attributes, &(struct perf_record){PERF_RECORD_SAMPLE, 0, {exact, size}},
			&sample));
	}
	struct perf_record whole = {PERF_RECORD_SAMPLE, 0, {(const uint8_t *)words, sizeof(words)}};
	assert_true(perf_decode_sample(&attributes, &whole, &sample));
	assert_int_equal(sample.period, 1000);
	assert_ptr_equal(sample.stack.data, &words[12]);
	assert_int_equal(sample.stack.size, 8);

	struct reader kernel = perf_sample_chain(&sample, PERF_CONTEXT_KERNEL);
	assert_ptr_equal(kernel.next, &words[2]);
	assert_int_equal(kernel.left, 2 * sizeof(uint64_t));
	assert_int_equal(perf_sample_chain(&sample, PERF_CONTEXT_GUEST).left, 0);

	struct unwind_regs regs = {0};
	perf_sample_registers(&sample, &unwind_x86_64, &regs);
	assert_int_equal(regs.known, 1 << 3 | 1 << 15 | 1 << 16);
	assert_int_equal(regs.values[3], 0xc1);
	assert_int_equal(regs.values[15], 0xc2);
	assert_int_equal(regs.values[16], IP);
}

static void test_the_general_registers_are_asked_for(void **state)
{
	(void)state;
	assert_int_equal(perf_unwinding_registers(&unwind_x86_64), 0xff01ff);
	assert_int_equal(perf_unwinding_registers(&unwind_aarch64), 0x1ffffffff);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_stamp_is_found_with_any_choice_of_fields),
		cmocka_unit_test(test_a_sample_is_taken_apart_and_refused_if_cut),
		cmocka_unit_test(test_the_general_registers_are_asked_for),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
