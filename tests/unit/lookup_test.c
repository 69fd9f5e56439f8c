// The hash map, the known calls and the address space, each against a plain array that does the
// same job.
#include "base/cleanup.h"
#include "collect/record/address_space.h"
#include "collect/record/known_calls.h"
#include "seeded.h"

#include <setjmp.h>

#include <cmocka.h>

enum { SLOTS = 300 };

static void test_a_map_agrees_with_an_array(void **state)
{
	(void)state;
	scoped(map) struct map map = {0};
	uint32_t expected[SLOTS];
	memset(expected, 0xff, sizeof(expected));
	uint64_t seed = 5;
	for (uint32_t step = 0; step < 5000; step++) {
		uint64_t key = seeded_below(&seed, SLOTS);
		expected[key] = seeded_below(&seed, 3) ? step : MAP_NONE;
		if (expected[key] == MAP_NONE)
			map_remove(&map, key << 20);
		else
			map_put(&map, key << 20, step);
		size_t count = 0;
		for (key = 0; key < SLOTS; key++) {
			assert_int_equal(map_get(&map, key << 20), expected[key]);
			count += expected[key] != MAP_NONE;
		}
		assert_int_equal(map.count, count);
	}
}

static void test_known_calls_agree_with_an_array(void **state)
{
	(void)state;
	enum { FRAMES = 3, FIRST_STACK = SLOTS / 3 }; // some parents are older than that
	scoped(known_calls) struct known_calls calls = {0};
	uint32_t expected[SLOTS][FRAMES];
	memset(expected, 0xff, sizeof(expected));
	uint64_t seed = 7;
	for (uint32_t stack = FIRST_STACK; stack < 5000; stack++) {
		uint32_t parent = (uint32_t)seeded_below(&seed, SLOTS);
		uint32_t frame = (uint32_t)seeded_below(&seed, FRAMES);
		assert_int_equal(known_calls_get(&calls, parent, frame), expected[parent][frame]);
		if (expected[parent][frame] != MAP_NONE)
			continue;
		known_calls_add(&calls, parent, frame, stack);
		expected[parent][frame] = stack;
	}
}

static void test_a_new_mapping_replaces_just_what_it_covers(void **state)
{
	(void)state;
	uint64_t seed = 9;
	for (int round = 0; round < 50; round++) {
		scoped(address_space) struct address_space space = {0};
		uint64_t biases[SLOTS] = {0};
		for (int step = 0; step < 40; step++) {
			uint64_t start = seeded_below(&seed, SLOTS - 50);
			struct mapping mapping = {start, start + seeded_below(&seed, 50),
						  1 + seeded_below(&seed, 4)};
			address_space_map(&space, mapping);
			for (uint64_t at = mapping.start; at < mapping.end; at++)
				biases[at] = mapping.bias;
			for (uint64_t at = 0; at < SLOTS; at++) {
				const struct mapping *found = address_space_find(&space, at);
				assert_int_equal(found ? found->bias : 0, biases[at]);
			}
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_map_agrees_with_an_array),
		cmocka_unit_test(test_known_calls_agree_with_an_array),
		cmocka_unit_test(test_a_new_mapping_replaces_just_what_it_covers),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
