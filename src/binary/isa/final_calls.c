#include "binary/isa/final_calls.h"

#include "base/macros.h"

#include <string.h>

// A star stands for any ending.
static const char *const final_calls[] = {
	// The C library.
	"abort", "exit", "_exit", "_Exit", "quick_exit", "pthread_exit", "thrd_exit", "err", "errx",
	"verr", "verrx", "longjmp", "_longjmp", "siglongjmp", "__longjmp_chk", "__assert_fail",
	"__assert_perror_fail", "__stack_chk_fail*", "__chk_fail", "__fortify_fail", "__libc_fatal",
	"__pthread_unwind_next",
	// C++, besides std::__throw_*.
	"_Unwind_Resume", "__cxa_throw*", "__cxa_rethrow", "__cxa_bad_*", "__cxa_call_unexpected",
	"_ZSt9terminatev", "_ZSt17rethrow_exception*", "_ZSt21__glibcxx_assert_fail*",
	// Fortran and Rust.
	"_gfortran_runtime_error*", "_gfortran_os_error*", "_gfortran_stop_*",
	"_gfortran_error_stop_*", "_ZN4core9panicking*"};

static bool matches(const char *pattern, const char *name)
{
	for (; *pattern && *pattern == *name; pattern++)
		name++;
	return *pattern == '*' || *pattern == *name;
}

bool is_final_call(const char *name)
{
	if (matches("_ZSt*", name) &&
	    matches("__throw_*", name + 4 + strspn(name + 4, "0123456789")))
		return true;
	for (size_t i = 0; i < COUNT_OF(final_calls); i++) {
		if (matches(final_calls[i], name))
			return true;
	}
	return false;
}
