// Compares the rules that are derived from instructions with a file's real ones, which the
// derivation never reads. Each side takes one step from the same registers and stack.
// With files as arguments, it prints the shares for all their addresses instead of testing.
#include "base/cleanup.h"
#include "base/file.h"
#include "binary/unwind/derive/study.h"
#include "binary/unwind/derived.h"
#include "binary/unwind/step.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>

#include <cmocka.h>

enum verdict {
	AGREES,
	REFUSED,
	INCOMPARABLE,
	FILE_IS_WRONG,	  // its rule contradicts the instructions since the function's start
	REGISTER_DIFFERS, // the caller is the same, but not all its registers
	DISAGREES,
	VERDICTS
};

static const char *const verdict_names[] = {
	"agree",   "refused", "incomparable", "wrong in the file", "differ in a register",
	"disagree"};

// One rule may go by rbp and the other by rsp, so the registers must be related as they are when
// the program runs. They are those of a path from the function's true start, if there is one.
struct scene {
	struct explorer explorer;
	struct path path;
	bool has_path;
};

static uint64_t number_of(const struct explorer *explorer, struct value value)
{
	struct value source;
	uint64_t base = explorer_source_of(explorer, value, &source)
				? hash_u64(number_of(explorer, source))
				: (uint64_t)(value.symbol + 1) << 36;
	return base + (uint64_t)(int64_t)value.offset;
}

static bool read_scene(void *context, uint64_t address, int64_t word_bytes, uint64_t *word)
{
	(void)word_bytes;
	const struct scene *scene = context;
	*word = hash_u64(address);
	for (uint32_t next = scene->has_path ? scene->path.last_store : 0; next;) {
		const struct stored_word *store = &scene->explorer.stores.items[next - 1];
		if (number_of(&scene->explorer, store->address) == address) {
			*word = number_of(&scene->explorer, store->value);
			break;
		}
		next = store->earlier;
	}
	return true;
}

static bool goes_by_same_register(const struct unwind_table *table, const struct unwind_row *rows)
{
	struct cfi_rule cfa[2];
	for (size_t i = 0; i < 2; i++)
		cfa[i] = rows[i].kind == ROW_SIMPLE
				 ? (struct cfi_rule){RULE_REGISTER, rows[i].cfa_register}
				 : unwind_table_rules(table, &rows[i])->cfa;
	return cfa[0].kind == RULE_REGISTER && cfa[1].kind == RULE_REGISTER &&
	       cfa[0].source == cfa[1].source;
}

// The real row, then the derived one.
static enum verdict compare_steps(struct unwind_table *table, struct scene *scene,
				  const struct unwind_row *rows, uint64_t pc)
{
	const struct unwind_arch *arch = table->arch;
	struct unwind_regs regs = {0}, callers[2];
	regs_set(&regs, arch->pc, pc);
	for (unsigned i = 0; i < X86_REGISTERS; i++)
		regs_set(&regs, i,
			 number_of(&scene->explorer,
				   scene->has_path ? scene->path.registers[i] : (struct value){i}));
	struct stack_memory memory = {.read_beyond = read_scene, .context = scene};
	uint64_t slot;
	for (size_t i = 0; i < 2; i++) {
		if (step_by_row(table, &rows[i], &memory, &regs, &callers[i], &slot) != EVALUATED)
			return DISAGREES;
	}
	bool is_exact = scene->has_path && !scene->explorer.sp_varies;
	if (callers[0].values[arch->pc] != callers[1].values[arch->pc] ||
	    callers[0].values[arch->sp] != callers[1].values[arch->sp]) {
		uint64_t entry_cfa =
			number_of(&scene->explorer, (struct value){X86_RSP, RETURN_ADDRESS_BYTES});
		if (scene->has_path && callers[1].values[arch->sp] == entry_cfa)
			return FILE_IS_WRONG;
		return is_exact || goes_by_same_register(table, rows) ? DISAGREES : INCOMPARABLE;
	}
	for (size_t i = 0; i < SAVED_REGISTERS; i++) {
		unsigned number = saved_registers[i];
		if (regs_know(&callers[0], number) && regs_know(&callers[1], number) &&
		    callers[0].values[number] != callers[1].values[number])
			return REGISTER_DIFFERS;
	}
	return AGREES;
}

static enum verdict judge(struct unwind_table *table, struct code_study *study,
			  struct code_place place)
{
	struct function_range range;
	struct unwind_row rows[] = {
		unwind_table_find(table, place.address - place.is_return, &range),
		derived_row_at(table, place.address, place.is_return)};
	if (rows[1].kind == ROW_NONE)
		return REFUSED;
	if (rows[0].kind <= ROW_ROOT || rows[1].kind == ROW_ROOT)
		return rows[0].kind == rows[1].kind ? AGREES : DISAGREES;
	struct scene scene = {{&study->code}};
	enum verdict verdict = compare_steps(table, &scene, rows, place.address);
	// The cold part of a function has rules of its own, which start in the middle of its frame.
	struct unwind_row first = unwind_table_find(table, range.start, &range);
	if (verdict != AGREES && first.kind == ROW_SIMPLE && first.cfa_offset == 8)
		scene.has_path =
			explore_to_place(study, range.start, place, &scene.explorer, &scene.path);
	if (scene.has_path)
		verdict = compare_steps(table, &scene, rows, place.address);
	explorer_deinit(&scene.explorer);
	return verdict;
}

// Every instruction as a sample's address, and the end of every call as a return address. Padding
// between blocks never runs, and has whatever rule came before it.
static void judge_function(struct unwind_table *table, struct code_study *study,
			   const struct fde *fde, size_t counts[VERDICTS])
{
	bool is_between = false;
	for (uint64_t at = fde->start, end = fde->end; at < end;) {
		struct x86_moves next = decoded_code_at(&study->code, at);
		struct code_place places[] = {{at, false}, {at + next.size, true}};
		is_between &= next.flow == FLOW_PADDING;
		for (int i = 0; !is_between && i <= flow_is_call(next.flow); i++) {
			enum verdict verdict = judge(table, study, places[i]);
			counts[verdict]++;
			if (verdict == DISAGREES)
				printf("The rules disagree at %#" PRIx64 "\n", places[i].address);
		}
		is_between |= next.flow > FLOW_BRANCH;
		at += next.size;
	}
}

static size_t judge_file(const char *path, size_t stride, size_t counts[VERDICTS])
{
	scoped_fd int fd = open_regular(path);
	scoped(elf_image) struct elf_image image;
	scoped(unwind_table) struct unwind_table table;
	elf_image_init_file(&image, fd);
	unwind_table_init(&table, &unwind_x86_64, &image);
	struct code_study study = {{&image}, {&image}};
	for (size_t i = 0; i < eh_frame_count(&table.frames); i += stride) {
		struct fde fde;
		if (eh_frame_get(&table.frames, i, &fde) && !fde.is_signal_frame)
			judge_function(&table, &study, &fde, counts);
	}
	code_study_deinit(&study);
	size_t total = 0;
	for (size_t i = 0; i < VERDICTS; i++)
		total += counts[i];
	printf("%s, %zu addresses", path, total);
	for (size_t i = 0; i < VERDICTS; i++)
		printf("; %s: %zu (%.3f %%)", verdict_names[i], counts[i],
		       100.0 * (double)counts[i] / (double)total);
	putchar('\n');
	return total;
}

// Debian's python3 is all compiled code. libc has assembly too, with some rules that are wrong, and
// with vfork(), whose return address is in two places.
static void test_derived_rules_agree_with_the_files(void **state)
{
	enum { EVERY_NTH_FUNCTION = 29, MOST_DISAGREEING = 9, LEAST_ADDRESSES = 5000 };
	size_t counts[VERDICTS] = {0};
	if (access(*state, R_OK)) {
		print_message("%s is not installed\n", (const char *)*state);
		skip();
	}
	size_t total = judge_file(*state, EVERY_NTH_FUNCTION, counts);
	assert_true(total > LEAST_ADDRESSES);
	assert_true(counts[AGREES] > total / 100 * 95);
	// The PLT's first entry pushes a word before it jumps, like no other code.
	assert_in_range(counts[DISAGREES], 0, strstr(*state, "libc.so") ? MOST_DISAGREEING : 1);
}

// Each call enters one long run of code a byte later, so to follow all would take their product.
static void test_callees_are_followed_only_so_far(void **state)
{
	(void)state;
	enum { START = 0x1000, CALLS = 2000, CALL_BYTES = 5, RUN_BYTES = 30000 };
	enum { CALL = 0xe8, CLC = 0xf8, RET = 0xc3, RUN = CALLS * CALL_BYTES + 2 };
	static uint8_t code[RUN + RUN_BYTES];
	memset(code, CLC, sizeof(code));
	for (int32_t i = 0; i < CALLS; i++) {
		int32_t at = i * CALL_BYTES, distance = RUN + i - (at + CALL_BYTES);
		code[at] = CALL;
		memcpy(&code[at + 1], &distance, sizeof(distance));
	}
	code[RUN - 2] = 0x5b; // pop %rbx
	code[RUN - 1] = code[sizeof(code) - 1] = RET;
	scoped(elf_image) struct elf_image image;
	elf_image_init_piece(&image, unwind_x86_64.machine, START,
			     (struct bytes){code, sizeof(code)});
	scoped(code_study) struct code_study study = {{&image}, {&image}};
	struct frame_shape shape;
	assert_int_equal(shape_by_exits(&study, (struct code_place){START}, &shape), FOUND_SHAPE);
	assert_int_equal(shape.return_slot.offsets[0], sizeof(uint64_t));
	assert_int_equal(shape.doubt, DOUBT_REAL);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		judge_file(argv[i], 1, (size_t[VERDICTS]){0});
	char libc[] = "/usr/lib/x86_64-linux-gnu/libc.so.6", python[] = "/usr/bin/python3";
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(test_derived_rules_agree_with_the_files, libc),
		cmocka_unit_test_prestate(test_derived_rules_agree_with_the_files, python),
		cmocka_unit_test(test_callees_are_followed_only_so_far),
	};
	return argc > 1 ? EXIT_SUCCESS : cmocka_run_group_tests(tests, NULL, NULL);
}
