// The input is an ELF file with samples all over its code: symbols, lines, jump tables and loops.
// It is also its own package of split debug information.
#include "base/cleanup.h"
#include "base/info_keys.h"
#include "binary/symbols/likeness.h"
#include "reports.h"
#include "scratch.h"
#include "targets.h"

#include <elf.h>
#include <fcntl.h>

enum { SAMPLES = 64, STRIDE_BYTES = 20 };

static void write_sample(struct trace_writer *trace, uint32_t id, uint64_t offset)
{
	uint32_t stack = RESERVED_STACKS + id;
	trace_write(trace, &(struct trace_record){TRACE_FRAME, .frame = {id, 1, offset}});
	trace_write(trace, &(struct trace_record){TRACE_STACK, .stack = {stack, STACK_ROOT, id}});
	trace_write(trace, &(struct trace_record){TRACE_SAMPLE, .sample = {id, 1000, 1, stack}});
}

void fuzz_binary(struct bytes input)
{
	scoped(elf_image) struct elf_image image;
	elf_image_init_memory(&image, input);
	const uint8_t *entry = elf_image_bytes_at(&image, image.entry).data ?: input.data;

	scratch_write(RESULT_TRACE, (struct bytes){0});
	struct trace_writer *trace;
	REQUIRE(!trace_writer_open(result_file_open(&scratch, RESULT_TRACE, O_WRONLY), &trace));
	trace_write_info(trace, INFO_MACHINE, image.machine == EM_AARCH64 ? "aarch64" : "x86_64");
	scratch_write("program.dwp", input);
	scoped_free char *path = xasprintf("%s/program", scratch.path);
	struct trace_module module = {1, TRACE_MODULE_IMAGE, path, .image = input};
	scoped(likeness) struct likeness likeness;
	likeness_init(&likeness, &image);
	trace_write(trace, &(struct trace_record){TRACE_MODULE, .module = module});
	for (uint32_t i = 0; i < SAMPLES; i++) {
		uint64_t offset = (uint64_t)(entry - input.data) + i * STRIDE_BYTES;
		write_sample(trace, i + 1, offset);
		likeness_try(&likeness, offset);
	}
	REQUIRE(!trace_writer_close(trace));
	read_scratch_trace(input);
}
