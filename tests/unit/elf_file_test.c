#include "base/cleanup.h"
#include "base/file.h"
#include "binary/symbols/elf_file.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>

#include <cmocka.h>

enum { NOBODY = 65534 };

// This program, in a file of another user's.
static int copy_of_self(struct buffer *contents)
{
	if (geteuid()) {
		print_message("only root guards against other users\n");
		skip();
	}
	int fd = memfd_create("program", 0);
	assert_null(read_file("/proc/self/exe", SIZE_MAX, contents));
	assert_int_equal(write_all(fd, contents->data, contents->size), 0);
	assert_int_equal(fchown(fd, NOBODY, NOBODY) | fchmod(fd, 0755), 0);
	return fd;
}

static void test_another_user_cannot_change_an_open_file(void **state)
{
	(void)state;
	scoped(buffer) struct buffer contents = {0};
	scoped_fd int fd = copy_of_self(&contents);
	scoped(elf_file) struct elf_file file = {0};
	assert_true(elf_file_open(&file, dup(fd), "program"));
	assert_int_equal(ftruncate(fd, 0), 0);
	assert_true(elf_has_code(&file));
	assert_true(bytes_equal(file.bytes, (struct bytes){contents.data, contents.size}));
}

static void test_a_huge_file_of_another_user_is_not_copied(void **state)
{
	(void)state;
	scoped(buffer) struct buffer contents = {0};
	scoped_fd int fd = copy_of_self(&contents);
	assert_int_equal(ftruncate(fd, INT64_C(9) << 30), 0);
	scoped(elf_file) struct elf_file file = {0};
	assert_false(elf_file_open(&file, dup(fd), "program"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_another_user_cannot_change_an_open_file),
		cmocka_unit_test(test_a_huge_file_of_another_user_is_not_copied),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
