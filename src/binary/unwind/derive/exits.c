// A function takes down its frame before it returns, so the way from a place to a return shows the
// frame. That needs no symbol, and no guess at where an instruction begins.
#include "base/macros.h"
#include "binary/unwind/derive/study.h"

struct exit_search {
	struct explorer explorer;
	struct code_study *study;
	enum finding findings[DOUBTS];
	struct frame_shape shapes[DOUBTS];
};

static struct formula formula_of(const struct explorer *explorer, struct value value)
{
	struct formula formula = {0};
	do {
		if (formula.terms == COUNT_OF(formula.offsets))
			return (struct formula){0};
		memmove(formula.offsets + 1, formula.offsets, formula.terms++ * sizeof(int32_t));
		formula.offsets[0] = value.offset;
	} while (explorer_source_of(explorer, value, &value));
	formula.base = (uint8_t)value.symbol;
	return value.symbol < X86_REGISTERS ? formula : (struct formula){0};
}

// Formulas with different bases may well be equal, but nothing shows it.
static bool formulas_clash(const struct formula *a, const struct formula *b)
{
	return a->base == b->base && a->terms == b->terms &&
	       memcmp(a->offsets, b->offsets, sizeof(a->offsets)) != 0;
}

static void note_exit(struct exit_search *search, const struct path *path)
{
	struct value sp = path->registers[X86_RSP];
	struct frame_shape shape = {formula_of(&search->explorer, sp), .doubt = path->doubt};
	enum finding *finding = &search->findings[path->doubt];
	if (explorer_store_at(&search->explorer, path, sp) && path->doubt == DOUBT_NONE)
		*finding = FOUND_SWITCH;
	if (!shape.return_slot.terms || (sp.symbol == X86_RSP && sp.offset < 0) ||
	    explorer_store_at(&search->explorer, path, sp))
		return;
	if (*finding != FOUND_NOTHING) {
		if (*finding == FOUND_SHAPE &&
		    formulas_clash(&search->shapes[path->doubt].return_slot, &shape.return_slot))
			*finding = FOUND_CONFLICT;
		return;
	}
	for (size_t i = 0; i < SAVED_REGISTERS; i++)
		shape.saved[i] = formula_of(&search->explorer, path->registers[saved_registers[i]]);
	search->shapes[path->doubt] = shape;
	*finding = FOUND_SHAPE;
}

// A switch jumps with the stack aligned as for a call, and a tail call as for a return.
static bool is_tail_call(const struct path *path)
{
	struct value sp = path->registers[X86_RSP];
	return sp.symbol == path->call_sp.symbol && sp.offset > path->call_sp.offset &&
	       (sp.offset - path->call_sp.offset) % CALL_ALIGNMENT == RETURN_ADDRESS_BYTES;
}

static bool look_for_exits(void *context, struct path *path, const struct x86_moves *next)
{
	struct exit_search *search = context;
	if (flow_is_call(next->flow))
		return path_pass_call(search->study, path, next);
	bool leaves = next->flow == FLOW_RETURN || next->flow == FLOW_JUMP_SLOT ||
		      (next->flow == FLOW_JUMP_COMPUTED && is_tail_call(path));
	if (leaves && path_check_alignment(path, RETURN_ADDRESS_BYTES))
		note_exit(search, path);
	return true;
}

// The call that is under way may be one that never returns, like any other.
static void start_after_call(struct exit_search *search, uint64_t address)
{
	struct x86_moves call = call_ending_at(search->study, address);
	struct path passed = {address - call.size, .registers[X86_RSP] = {X86_RSP},
			      .call_sp = {SYMBOL_UNKNOWN}};
	if (!path_pass_call(search->study, &passed, &call))
		return;
	struct path *path = explorer_start(&search->explorer, address, passed.doubt);
	path->call_sp = passed.call_sp;
	path->call_is_sure = passed.call_is_sure;
}

enum finding shape_by_exits(struct code_study *study, struct code_place place,
			    struct frame_shape *shape)
{
	struct exit_search search = {{&study->code, look_for_exits, &search}, study};
	study->callee_work = 0;
	if (place.is_return)
		start_after_call(&search, place.address);
	else
		explorer_start(&search.explorer, place.address, DOUBT_NONE);
	enum finding finding = FOUND_NOTHING;
	for (enum doubt doubt = 0; doubt < DOUBTS && finding == FOUND_NOTHING; doubt++) {
		explorer_follow(&search.explorer, doubt);
		finding = search.findings[doubt];
		*shape = search.shapes[doubt];
	}
	// A loop that moves the stack pointer was followed only once.
	if (finding == FOUND_SHAPE && search.explorer.sp_varies &&
	    shape->return_slot.base == X86_RSP)
		finding = FOUND_CONFLICT;
	explorer_deinit(&search.explorer);
	return finding;
}
