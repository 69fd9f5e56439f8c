// The kernel's answers for single addresses, against its list of all symbols.
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "collect/os/kernel_lookup.h"

#include <setjmp.h>
#include <stdio.h>

#include <cmocka.h>

enum { EVERY_NTH_LINE = 23, LEAST_FUNCTIONS = 300 };

static void assert_found_alike(struct kernel_symbols *list, struct kernel_lookup *lookup,
			       uint64_t address)
{
	struct kernel_symbol listed, asked;
	assert_true(kernel_symbols_find(list, address, &listed));
	assert_true(kernel_lookup_find(lookup, address, &asked));
	assert_int_equal(asked.start, listed.start);
	assert_string_equal(asked.name, listed.name);
	assert_string_equal(asked.module, listed.module);
	assert_in_range(asked.size, address - asked.start + 1, listed.size);
}

static void test_the_kernel_names_addresses_as_its_list_does(void **state)
{
	(void)state;
	struct kernel_symbols *list = kernel_symbols_load(RUNNING_KERNEL_SYMBOLS);
	struct kernel_lookup *lookup = kernel_symbols_count(list) ? kernel_lookup_open() : NULL;
	if (!lookup) {
		kernel_symbols_free(list);
		print_message("needs root, and Linux 5.13 with BPF\n");
		skip();
	}
	FILE *file = fopen(RUNNING_KERNEL_SYMBOLS, "re");
	scoped_free char *line = NULL;
	size_t capacity = 0, compared = 0;
	// The code that only starts the kernel comes later, and is gone.
	for (size_t i = 0; getline(&line, &capacity, file) > 0 && !strstr(line, " _etext\n"); i++) {
		struct kernel_symbol listed, asked;
		uint64_t start = strtoull(line, NULL, 16);
		if (i % EVERY_NTH_LINE || !kernel_symbols_find(list, start, &listed) ||
		    listed.start != start)
			continue;
		assert_true(kernel_lookup_find(lookup, start, &asked));
		// Padding may share its address with a label.
		if (starts_with(asked.name, "__pfx_") || starts_with(asked.name, "__cfi_"))
			continue;
		assert_found_alike(list, lookup, start);
		assert_found_alike(list, lookup, start + asked.size - 1);
		compared++;
	}
	assert_in_range(compared, LEAST_FUNCTIONS, SIZE_MAX);
	assert_false(kernel_lookup_find(lookup, (uintptr_t)&compared, &(struct kernel_symbol){0}));
	fclose(file);
	kernel_lookup_free(lookup);
	kernel_symbols_free(list);
}

static void assert_names(struct kernel_symbols *list, uint64_t address, const char *name)
{
	struct kernel_symbol symbol;
	assert_string_equal(kernel_symbols_find(list, address, &symbol) ? symbol.name : "", name);
}

static void test_modules_may_lie_anywhere_in_any_order(void **state)
{
	(void)state;
	FILE *file = tmpfile();
	fputs("3000 T first\n3000 T its_alias\n3100 t __pfx_second\n3110 T second\n3200 T _etext\n"
	      "9100 t high\t[a]\n9000 t below_high\t[a]\n1000 t low\t[b]\n1100 d data\t[b]\n",
	      file);
	fflush(file);
	scoped_free char *path = xasprintf("/proc/self/fd/%d", fileno(file));
	struct kernel_symbols *list = kernel_symbols_load(path);
	assert_names(list, 0x10ff, "low");
	assert_names(list, 0x1100, "");
	assert_names(list, 0x3000, "first");
	assert_names(list, 0x31ff, "second");
	assert_names(list, 0x3200, "");
	assert_names(list, 0x90ff, "below_high");
	assert_names(list, 0x9100, "high");
	kernel_symbols_free(list);
	fclose(file);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_kernel_names_addresses_as_its_list_does),
		cmocka_unit_test(test_modules_may_lie_anywhere_in_any_order),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
