// Made-up stacks of this program's own return addresses are walked by plain steps, in a copy and
// through a live window, and a word at a time by the general ones. All must end alike.
#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "collect/os/cpu.h"
#include "collect/os/live_memory.h"
#include "seeded.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <setjmp.h>

#include <cmocka.h>

enum { STACK_WORDS = 1 << 13, LARGEST_FRAME_BYTES = 512, LONGEST_RECURSION = 60, SEEDS = 200 };

struct place {
	uint64_t pc, function, callee;
	struct unwind_row row;
};

typedef VEC(struct place) place_list;

static uint64_t stack[STACK_WORDS];

static bool locate(void *context, uint64_t pc, struct unwind_table **table, uint64_t *address)
{
	*table = context;
	*address = pc;
	return elf_image_holds((*table)->frames.image, pc);
}

static uint32_t frame_at(void *context, uint64_t pc)
{
	(void)context;
	return (uint32_t)pc;
}

static void find_places(struct unwind_table *table, place_list *direct, place_list *indirect)
{
	size_t count = eh_frame_count(&table->frames);
	uint64_t last = eh_frame_start_of(&table->frames, count / 4);
	for (uint64_t pc = eh_frame_start_of(&table->frames, 0) + 1; pc < last; pc++) {
		struct function_range function;
		struct unwind_row row = unwind_table_find(table, pc - 1, &function);
		struct call_instruction call = call_returning_to(table, pc);
		struct place place = {pc, function.start, call.target, row};
		if (call.kind != CALL_NONE && place.row.kind == ROW_SIMPLE &&
		    place.row.lowest_slot && place.row.cfa_register == cpu_arch->sp &&
		    place.row.cfa_offset <= LARGEST_FRAME_BYTES)
			vec_push(call.kind == CALL_DIRECT ? direct : indirect, place);
	}
}

// Mostly one that could have called it.
static struct place choose_caller(struct place callee, const place_list *direct,
				  const place_list *indirect, uint64_t *seed)
{
	if (!seeded_below(seed, 100))
		return direct->items[seeded_below(seed, direct->count)];
	vec_for_each(place, direct) {
		if (place->callee == callee.function && seeded_below(seed, 2))
			return *place;
	}
	return indirect->items[seeded_below(seed, indirect->count)];
}

// Returns the innermost pc.
static uint64_t make_stack(const place_list *direct, const place_list *indirect, uint64_t *seed)
{
	for (size_t i = 0; i < STACK_WORDS; i++)
		stack[i] = seeded_below(seed, UINT32_MAX) << 32;
	struct place place = indirect->items[seeded_below(seed, indirect->count)];
	uint64_t first_pc = place.pc, repeats = 0;
	for (int64_t top = 0; (top += place.row.cfa_offset / 8) < STACK_WORDS;) {
		uint64_t *slot = &stack[top + place.row.slots[0]];
		if (repeats) {
			repeats--;
		} else {
			place = choose_caller(place, direct, indirect, seed);
			repeats = place.callee || seeded_below(seed, 4)
					  ? 0
					  : seeded_below(seed, LONGEST_RECURSION);
		}
		*slot = place.pc;
	}
	return first_pc;
}

static bool read_word(void *copy, uint64_t address, int64_t word_bytes, uint64_t *word)
{
	return stack_read(copy, address, word_bytes, word);
}

static enum walk_end walk_through(struct walker *walker, const struct code_space *space,
				  uint64_t pc, const struct stack_memory *memory, bool wary,
				  struct walk *walk)
{
	struct unwind_regs regs = {0};
	regs_set(&regs, cpu_arch->pc, pc - 1);
	regs_set(&regs, cpu_arch->sp, (uintptr_t)stack);
	walk_start(walker, space, &regs, walk);
	return walk_on(walker, space, memory, wary, walk);
}

static void assert_alike(const struct walk *walk, const struct walk *expected)
{
	assert_int_equal(walk->frames.count, expected->frames.count);
	for (size_t i = 0; i < walk->frames.count; i++) {
		assert_int_equal(walk->frames.items[i].slot, expected->frames.items[i].slot);
		assert_int_equal(walk->frames.items[i].frame, expected->frames.items[i].frame);
	}
	assert_int_equal(walk->site.pc, expected->site.pc);
	assert_int_equal(walk->regs.known, expected->regs.known);
	for (unsigned i = 0; i < UNWIND_REGISTERS; i++) {
		if (regs_know(&walk->regs, i))
			assert_int_equal(walk->regs.values[i], expected->regs.values[i]);
	}
}

static void test_plain_steps_agree_with_general_ones(void **state)
{
	(void)state;
	// This program's own code may have frame pointers throughout, as under a sanitizer.
	Dl_info libc;
	assert_true(dladdr(gnu_get_libc_version(), &libc));
	scoped_fd int fd = open_regular(libc.dli_fname);
	scoped(elf_image) struct elf_image image;
	elf_image_init_file(&image, fd);
	scoped(unwind_table) struct unwind_table table;
	unwind_table_init(&table, cpu_arch, &image);
	scoped_vec place_list direct = {0}, indirect = {0};
	find_places(&table, &direct, &indirect);
	scoped(walker) struct walker walker;
	walker_init(&walker, cpu_arch);
	const struct code_space space = {1, locate, frame_at, &table};
	scoped(live_memory) struct live_memory live = {0};
	scoped(walk) struct walk walk = {0}, expected = {0};
	size_t frames = 0;
	for (uint64_t round = 0, seed = 1; round < SEEDS; round++) {
		uint64_t pc = make_stack(&direct, &indirect, &seed);
		bool wary = round % 2;
		size_t size = wary ? sizeof(stack) : seeded_below(&seed, sizeof(stack));
		struct stack_memory copy = {(uintptr_t)stack, {(const uint8_t *)stack, size}};
		struct stack_memory words = {.read_beyond = read_word, .context = &copy};
		struct stack_memory quick = copy;
		// Only a call that cannot lead to its callee keeps a live walk inside the array.
		enum walk_end end = walk_through(&walker, &space, pc, &words, wary, &expected);
		if (wary && end == WALK_COPY_ENDED)
			continue;
		if (wary)
			quick = live_memory_view(&live, getpid());
		assert_int_equal(walk_through(&walker, &space, pc, &quick, wary, &walk), end);
		assert_alike(&walk, &expected);
		frames += wary ? walk.frames.count : 0;
	}
	assert_in_range(frames, SEEDS * LONGEST_RECURSION / 10, SIZE_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_plain_steps_agree_with_general_ones),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
