#include "binary/isa/returns.h"

enum { MOST_TAIL_CALLS = 4, STUB_BYTES = 16 };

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

void return_finder_deinit(struct return_finder *finder)
{
	map_deinit(&finder->known);
}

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

static bool target_returns(struct return_finder *finder, const struct instruction *transfer,
			   unsigned depth);

static bool body_returns(struct return_finder *finder, struct address_range body, unsigned depth)
{
	bool runs_off_the_end = true, is_first = true;
	struct linear_sweep sweep = sweep_of(finder->image, body);
	for (struct instruction next; sweep_next(&sweep, &next);) {
		if (next.flow == FLOW_RETURN || next.flow == FLOW_JUMP_COMPUTED ||
		    !budget_spend(finder->budget, 1))
			return true;
		bool leaves = next.flow == FLOW_JUMP_SLOT || (instruction_is_direct_jump(&next) &&
							      !range_contains(body, next.target));
		if (leaves &&
		    (depth == MOST_TAIL_CALLS || target_returns(finder, &next, depth + 1)))
			return true;
		// The rest of an import's stub only binds it.
		if (is_first && next.flow == FLOW_JUMP_SLOT)
			return false;
		if (next.flow != FLOW_PADDING) {
			runs_off_the_end = next.flow == FLOW_NEXT || next.flow == FLOW_BRANCH;
			is_first = false;
		}
	}
	return runs_off_the_end;
}

// A stub of position-independent 32-bit code finds its slot through a register.
static bool is_computed_stub(const struct code_image *image, struct address_range body)
{
	if (image->isa != &isa_i386 || body.end - body.start > STUB_BYTES)
		return false;
	struct linear_sweep sweep = sweep_of(image, body);
	for (struct instruction next; sweep_next(&sweep, &next);) {
		if (next.flow != FLOW_NEXT && next.flow != FLOW_PADDING)
			return next.flow == FLOW_JUMP_COMPUTED;
	}
	return false;
}

static bool judge(struct return_finder *finder, uint64_t target, bool is_slot, unsigned depth)
{
	const struct code_image *image = finder->image;
	const char *name = image->callee_name(image->binary, target);
	uint64_t start = is_slot && !name ? image->pointer_at(image->binary, target) : target;
	struct address_range body;
	bool has_body = image->function_bounds(image->binary, start, &body) &&
			body.start == start && !is_computed_stub(image, body);
	// A program may have an err() of its own, but names that start with '_' are reserved.
	if (name && (!has_body || *name == '_') && is_final_call(name))
		return false;
	return !has_body || body_returns(finder, body, depth);
}

static bool target_returns(struct return_finder *finder, const struct instruction *transfer,
			   unsigned depth)
{
	uint32_t returns = map_get(&finder->known, transfer->target);
	if (returns == MAP_NONE) {
		bool is_slot = transfer->flow == FLOW_CALL_SLOT || transfer->flow == FLOW_JUMP_SLOT;
		returns = judge(finder, transfer->target, is_slot, depth);
		map_put(&finder->known, transfer->target, returns);
	}
	return returns;
}

bool call_returns(struct return_finder *finder, const struct instruction *call)
{
	return call->flow == FLOW_CALL_COMPUTED || target_returns(finder, call, 0);
}
