// The input is an ELF file: its headers, .eh_frame, .debug_frame and Go table are read, and stacks
// are walked from places in its functions.
#include "base/cleanup.h"
#include "base/macros.h"
#include "binary/symbols/debug_rules.h"
#include "binary/unwind/frame_pointer.h"
#include "targets.h"

#include <elf.h>

enum { MOST_FUNCTIONS = 16, PLACES = 4, SCANNED_BYTES = 256, STACK_WORDS = 64 };
#define STACK_START UINT64_C(0x7000000)

static bool locate(void *context, uint64_t pc, struct unwind_table **table, uint64_t *address)
{
	*table = context;
	*address = pc;
	return pc < STACK_START || pc > UINT32_MAX;
}

static uint32_t frame_at(void *context, uint64_t pc)
{
	(void)context;
	return (uint32_t)pc;
}

// Return addresses and frame pointers, so that walks get somewhere.
static void make_stack(struct unwind_table *table, uint64_t code, uint64_t stack[STACK_WORDS])
{
	uint64_t returns[SCANNED_BYTES] = {code};
	size_t count = 1;
	for (uint64_t i = 1; i < SCANNED_BYTES; i++) {
		if (call_returning_to(table, code + i).kind != CALL_NONE)
			returns[count++] = code + i;
	}
	for (size_t i = 0; i < STACK_WORDS; i++)
		stack[i] =
			i % 4 == 2 ? STACK_START + (i + 4) * sizeof(uint64_t) : returns[i % count];
}

static void walk_from(struct unwind_table *table, uint64_t pc, struct bytes stack, bool wary)
{
	static struct walker walker;
	static uint64_t version;
	if (!walker.cache)
		walker_init(&walker, table->arch);
	bool is_32_bit = table->arch == &unwind_i386;
	const struct unwind_arch *arch = walker.arch = is_32_bit ? &unwind_x86_64 : table->arch;
	struct code_space space = {++version, locate, frame_at, table};
	struct stack_memory memory = {STACK_START, stack};
	struct unwind_regs regs = {.is_32_bit = is_32_bit};
	for (unsigned i = 0; !wary && i < UNWIND_REGISTERS; i++)
		regs_set(&regs, i, STACK_START + 2 * sizeof(uint64_t));
	regs_set(&regs, arch->sp, STACK_START);
	regs_set(&regs, arch->pc, pc);
	if (arch->link && stack.size >= 2 * sizeof(uint64_t))
		regs_set(&regs, arch->link, reader_le64(&(struct reader){stack.data + 8, 8}));

	scoped(walk) struct walk walk = {0};
	walk_start(&walker, &space, &regs, &walk);
	if (walk_on(&walker, &space, &memory, wary, &walk) != WALK_ROOT && wary)
		walk_on_by_prologue(&walker, &space, &memory, &walk);
	walk_stopped_in(&walker, &space, &walk, pc);
	REQUIRE(walk.frames.count <= WALK_MOST_FRAMES);
}

static void walk_function(struct unwind_table *table, uint64_t start, uint64_t end,
			  const struct bytes stacks[2])
{
	for (uint64_t i = 0; i < PLACES; i++) {
		uint64_t pc = start + (end - start) / PLACES * i;
		walk_from(table, pc - pc % table->arch->instruction_alignment, stacks[i == 1],
			  i == 2);
	}
}

static void read_debug_frame(void *image, struct buffer *section)
{
	find_debug_frame(&(struct search_path){0}, &(struct sought_rules){image, "program"},
			 section);
}

void fuzz_unwind(struct bytes input)
{
	scoped(elf_image) struct elf_image image;
	elf_image_init_memory(&image, input);
	scoped(unwind_table) struct unwind_table table;
	unwind_table_init(&table,
			  image.machine == EM_AARCH64
				  ? &unwind_aarch64
				  : unwind_mode_of(&unwind_x86_64, image.machine),
			  &image);
	table.read_debug = read_debug_frame;
	table.owner = &image;
	unwind_table_find(&table, 0, &(struct function_range){0});
	uint64_t made[STACK_WORDS];
	make_stack(&table, image.entry, made);
	size_t tail = MIN(input.size, sizeof(made));
	const struct bytes stacks[] = {{(const uint8_t *)made, sizeof(made)},
				       {input.data + input.size - tail, tail}};

	REQUIRE(!fuzz_expects_success || eh_frame_count(&table.frames) ||
		go_table_count(&table.go) || table.debug.entries.count);
	walk_function(&table, image.entry, image.entry + SCANNED_BYTES, stacks);
	for (size_t i = 0; i < MIN(eh_frame_count(&table.frames), MOST_FUNCTIONS); i++) {
		struct fde fde;
		if (!eh_frame_get(&table.frames, i, &fde))
			continue;
		scoped_vec landing_pad_list pads = {0};
		eh_frame_read_landing_pads(elf_image_bytes_at(&image, fde.exception_table),
					   fde.start, &pads);
		walk_function(&table, fde.start, fde.end, stacks);
	}
	for (size_t i = 0; i < MIN(table.debug.entries.count, MOST_FUNCTIONS); i++) {
		struct fde fde;
		REQUIRE(debug_frame_get(&table.debug, i, &fde));
		walk_function(&table, fde.start, fde.end, stacks);
	}
	for (size_t i = 0; i < MIN(go_table_count(&table.go), MOST_FUNCTIONS); i++) {
		struct go_function function;
		if (go_table_get(&table.go, i, &function))
			walk_function(&table, function.start, function.end, stacks);
	}
}
