// Runs over every function of the system's libraries, and over random bytes.
#include "base/cleanup.h"
#include "base/file.h"
#include "binary/elf/eh_frame.h"
#include "binary/isa/x86.h"
#include "binary/symbols/search.h"
#include "finalize/loops.h"

#include <dlfcn.h>
#include <link.h>
#include <setjmp.h>

#include <cmocka.h>

#define I386_LIBRARIES "/usr/lib32/"
#define AARCH64_LIBRARIES "/usr/aarch64-linux-gnu/lib/"

struct tally {
	size_t functions, instructions, unreached, loops;
};

static void check_against_zydis(const struct code_image *image, const struct instruction *fast)
{
	if (image->isa != &isa_x86_64)
		return;
	struct instruction slow =
		x86_decode_slowly(fast->address, image->bytes_at(image->binary, fast->address));
	// Data in the midst of code need not be read alike.
	if (slow.flow == FLOW_TRAP || fast->flow == FLOW_TRAP)
		return;
	assert_int_equal(fast->size, slow.size);
	assert_int_equal(fast->target, slow.target);
	assert_int_equal(fast->operation, slow.operation);
	assert_int_equal(fast->vector_bytes, slow.vector_bytes);
	// Whether 90 exchanges anything depends on a bit of its prefix that a form leaves out.
	if (fast->flow != FLOW_PADDING)
		assert_int_equal(fast->flow, slow.flow);
}

static void check_blocks(const struct flow_graph *flow)
{
	uint32_t next = 0;
	for (uint32_t i = 0; i < flow->blocks.count && flow->blocks.items[i].count; i++) {
		struct basic_block block = flow->blocks.items[i];
		assert_int_equal(block.first, next);
		for (; next < block.first + block.count; next++)
			assert_int_equal(flow->block_of[next], i);
	}
	assert_int_equal(next, flow->listing.instructions.count);
	vec_for_each(edge, &flow->graph.edges)
		assert_true(MAX(edge->from, edge->to) < flow->blocks.count);
}

// Compilers emit no dead code, so what the entry does not lead to shows an edge that was missed.
static size_t count_unreached(const struct flow_graph *flow)
{
	scoped_free bool *reached = xcalloc(flow->blocks.count, sizeof(bool));
	reached[flow->graph.entry] = true;
	for (bool grew = true; grew;) {
		grew = false;
		vec_for_each(edge, &flow->graph.edges) {
			grew |= reached[edge->from] && !reached[edge->to];
			reached[edge->to] |= reached[edge->from];
		}
	}
	size_t count = 0;
	for (size_t i = 0; i < flow->listing.parts.items[0].count; i++)
		count += !reached[flow->block_of[i]] &&
			 flow->listing.instructions.items[i].flow != FLOW_PADDING;
	return count;
}

static void check_loops(const struct binary *binary, const struct routine *routine,
			const struct flow_graph *flow, struct tally *tally)
{
	const struct instruction *all = flow->listing.instructions.items;
	scoped_vec VEC(struct code_place) places = {0};
	for (size_t i = 0; i < flow->listing.parts.items[0].count; i++)
		vec_push(&places, (struct code_place){all[i].address + all[i].size - 1});
	scoped_vec code_loop_list found = {0};
	find_loops(binary, routine, places.items, places.count, &found);
	for (size_t i = 0; i < places.count; i++) {
		assert_int_equal(places.items[i].address, all[i].address);
		assert_in_range(places.items[i].block, routine->ranges.items[0].start,
				all[i].address);
		assert_true(places.items[i].loop == NO_INDEX || places.items[i].loop < found.count);
	}
	for (size_t i = 0; i < found.count; i++)
		assert_true(found.items[i].parent == NO_INDEX || found.items[i].parent < i);
	tally->loops += found.count;
}

static void check_routine(const struct binary *binary, const struct routine *routine,
			  struct tally *tally)
{
	scoped(flow_graph) struct flow_graph flow = {0};
	struct code_image image = code_image_of(binary);
	routine_flow_graph(&image, routine, &flow);
	check_blocks(&flow);
	vec_for_each(instruction, &flow.listing.instructions)
		check_against_zydis(&image, instruction);
	check_loops(binary, routine, &flow, tally);
	tally->functions++;
	// Without symbols, a cold part has many entries and no way between them.
	const char *name = binary_callee_name(binary, routine->entry);
	if (name) {
		size_t unreached = count_unreached(&flow);
		tally->instructions += flow.listing.parts.items[0].count;
		tally->unreached += unreached;
	}
}

static int open_library(const char *name)
{
	if (*name == '/')
		return open_regular(name);
	void *handle = dlopen(name, RTLD_LAZY);
	struct link_map *loaded;
	return handle && !dlinfo(handle, RTLD_DI_LINKMAP, &loaded) ? open_regular(loaded->l_name)
								   : -1;
}

static void every_function_of(void **state)
{
	scoped_fd int fd = open_library(*state);
	scoped(elf_image) struct elf_image file = {0};
	elf_image_init_file(&file, fd);
	if (!isa_of_elf_machine(file.machine)) {
		print_message("%s is not installed, or not for a CPU that can be decoded\n",
			      (char *)*state);
		skip();
	}
	scoped(eh_frame) struct eh_frame frames = {&file};
	scoped_vec VEC(struct binary_query) queries = {0};
	struct fde fde;
	for (size_t i = 0; eh_frame_get(&frames, i, &fde); i++)
		vec_push(&queries, (struct binary_query){fde.start});

	struct file_identity wanted = {"", "", "", fd, {file.build_id, file.build_id_bytes}};
	struct search_path search = {0};
	struct binary *binary = binary_open(&wanted, &search);
	scoped_vec struct routines routines = {0};
	binary_describe(binary, false, queries.items, queries.count, &routines, NULL);
	struct tally tally = {0};
	vec_for_each(routine, &routines) {
		check_routine(binary, routine, &tally);
		routine_deinit(routine);
	}
	binary_free(binary);
	print_message("%s: %zu functions, %zu loops, %zu of %zu instructions unreached\n",
		      (char *)*state, tally.functions, tally.loops, tally.unreached,
		      tally.instructions);
	assert_true(tally.functions > 1000 && tally.loops > 500);
	assert_true(tally.unreached < tally.instructions / 100);
}

enum { RANDOM_BYTES = 4096, RANDOM_FUNCTION_BYTES = 256, RANDOM_ROUNDS = 3000 };

static uint8_t random_code[RANDOM_BYTES];

static struct bytes random_bytes_at(const struct binary *binary, uint64_t address)
{
	(void)binary;
	return address < RANDOM_BYTES
		       ? (struct bytes){random_code + address, RANDOM_BYTES - address}
		       : (struct bytes){0};
}

static uint64_t random_pointer_at(const struct binary *binary, uint64_t address)
{
	(void)binary;
	return hash_u64(address) % RANDOM_BYTES;
}

static const char *random_name(const struct binary *binary, uint64_t address)
{
	(void)binary;
	return address % 5 ? NULL : "abort";
}

static bool random_bounds(const struct binary *binary, uint64_t address,
			  struct address_range *bounds)
{
	(void)binary;
	bounds->start = address - address % RANDOM_FUNCTION_BYTES;
	bounds->end = bounds->start + RANDOM_FUNCTION_BYTES;
	return address < RANDOM_BYTES;
}

static void random_bytes_give_a_sound_graph(void **state)
{
	// A jump through a table, and a near call, which chance alone would seldom bring.
	static const uint8_t pieces[][7] = {{0xff, 0x24, 0xc5, 8, 1, 0, 0},
					    {0xe8, 0xf0, 0, 0, 0, 0x90, 0x90}};
	struct code_image image = {isa_named(*state), NULL,	   random_bytes_at,
				   random_pointer_at, random_name, random_bounds};
	unsigned short seed[] = {4, 5, 6};
	for (int round = 0; round < RANDOM_ROUNDS; round++) {
		for (size_t i = 0; i < RANDOM_BYTES; i++)
			random_code[i] = (uint8_t)nrand48(seed);
		for (size_t i = 0; i < 100; i++)
			memcpy(random_code + nrand48(seed) % (RANDOM_BYTES - 7), pieces[i % 2], 7);
		uint64_t start = nrand48(seed) % RANDOM_BYTES;
		struct address_range parts[] = {{start, start + nrand48(seed) % 500},
						{start / 2, start}};
		struct landing_pad pad = {{start, UINT64_MAX}, start + 9};
		scoped(flow_graph) struct flow_graph flow = {0};
		flow_graph_init(
			&flow, &image,
			&(struct function_code){start + round % 3, parts, 1 + round % 2, &pad, 1});
		check_blocks(&flow);
		scoped(loop_forest) struct loop_forest forest = {0};
		loop_forest_init(&forest, &flow.graph);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(every_function_of, "libc.so.6"),
		cmocka_unit_test_prestate(every_function_of, "libstdc++.so.6"),
		cmocka_unit_test_prestate(every_function_of, "libcrypto.so.3"),
		cmocka_unit_test_prestate(every_function_of, AARCH64_LIBRARIES "libc.so.6"),
		cmocka_unit_test_prestate(every_function_of, AARCH64_LIBRARIES "libstdc++.so.6"),
		cmocka_unit_test_prestate(every_function_of, I386_LIBRARIES "libc.so.6"),
		cmocka_unit_test_prestate(every_function_of, I386_LIBRARIES "libstdc++.so.6"),
		cmocka_unit_test_prestate(random_bytes_give_a_sound_graph, "x86_64"),
		cmocka_unit_test_prestate(random_bytes_give_a_sound_graph, "i686"),
		cmocka_unit_test_prestate(random_bytes_give_a_sound_graph, "aarch64"),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
