// The input is taken for a source file, a symbol, a list of the kernel's symbols, and text to show.
#include "base/text.h"
#include "base/cleanup.h"
#include "binary/symbols/demangle.h"
#include "collect/os/kernel_symbols.h"
#include "finalize/loops_scan.h"
#include "present/format/fit.h"
#include "scratch.h"
#include "targets.h"

enum { NARROWEST = 4, WIDTHS = 60, INPUTS_PER_LIST = 8 };

static void fit(const char *text, size_t width)
{
	scoped_free char *safe = text_safe(text);
	scoped(buffer) struct buffer abbreviated = {0}, cut = {0};
	append_abbreviated(&abbreviated, safe, width);
	append_cut(&cut, safe, width);
	REQUIRE(text_width(buffer_text(&abbreviated)) <= width);
	REQUIRE(text_width(buffer_text(&cut)) <= width);
}

static void read_kernel_symbols(struct bytes input, uint64_t address)
{
	scratch_write("kallsyms", input);
	scoped_free char *path = xasprintf("%s/kallsyms", scratch.path);
	struct kernel_symbols *symbols = kernel_symbols_load(path);
	struct kernel_symbol symbol;
	kernel_symbols_address(symbols, "_text");
	if (kernel_symbols_find(symbols, address, &symbol))
		REQUIRE(strlen(symbol.name) < input.size && symbol.start <= address);
	kernel_symbols_free(symbols);
}

void fuzz_text(struct bytes input)
{
	scoped_free char *text = xstrndup((const char *)input.data, input.size);
	scoped_vec source_line_list lines = {0};
	scan_loops(input, &lines);

	scoped(intern_pool) struct intern_pool strings = {0};
	struct source_function function = UNKNOWN_SOURCE_FUNCTION;
	demangle(text, name_length_without_clones(text), &strings, &function);
	fit(function.full_name, NARROWEST + input.size % WIDTHS);
	if (fuzz_chooses(input, 0, INPUTS_PER_LIST))
		read_kernel_symbols(input, strtoull(text, NULL, 16) + 1);
}
