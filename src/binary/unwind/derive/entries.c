// Some code has no way to a return: a main loop, or the start of a thread. Its function's start is
// looked for before it. The ABI tells a start from any other block: only there is the stack pointer
// a word off the alignment that calls have.
#include "base/cleanup.h"
#include "base/macros.h"
#include "binary/unwind/derive/study.h"

enum {
	SEARCHED_BYTES = 8192,
	// Decoding that began inside an instruction has fallen into step after these.
	LEAD_IN_BYTES = 64,
	MOST_STARTS_TRIED = 12,
	MOST_BEFORE_PROLOGUE = 32, // instructions
	THREAD_START_BYTES = 32,
};

struct entry_search {
	struct explorer *explorer;
	struct code_study *study;
	struct code_place place;
	struct path *found;
	bool has_arrived;
	bool is_confirmed, is_refuted; // as a function's start
};

static bool look_for_place(void *context, struct path *path, const struct x86_moves *next)
{
	struct entry_search *search = context;
	struct value sp = path->registers[X86_RSP];
	bool is_call = flow_is_call(next->flow);
	bool is_here = search->place.is_return
			       ? is_call && path->address + next->size == search->place.address
			       : path->address == search->place.address;
	if (is_here && !search->has_arrived) {
		*search->found = *path;
		search->has_arrived = true;
	}
	if (sp.symbol == X86_RSP) {
		bool is_aligned = sp.offset % CALL_ALIGNMENT == -RETURN_ADDRESS_BYTES;
		bool is_wrong = sp.offset > 0 || (next->flow == FLOW_RETURN && sp.offset) ||
				(is_call && next->flow != FLOW_CALL && !is_aligned);
		search->is_refuted |= is_wrong && path->doubt == DOUBT_NONE;
		search->is_confirmed |=
			path->doubt == DOUBT_NONE &&
			(is_call ? is_aligned : next->flow == FLOW_RETURN && path->last_store);
		if (is_wrong)
			return false;
	} else if (is_call && path->doubt == DOUBT_NONE) {
		search->is_confirmed |= path->registers[X86_RBP].symbol == X86_RSP;
	}
	return !is_call || path_pass_call(search->study, path, next);
}

static void follow_function(struct entry_search *search, uint64_t start)
{
	search->explorer->visit = look_for_place;
	search->explorer->context = search;
	search->study->callee_work = 0;
	explorer_start(search->explorer, start, DOUBT_NONE);
	for (enum doubt doubt = 0; doubt < DOUBTS && !search->has_arrived; doubt++)
		explorer_follow(search->explorer, doubt);
}

bool explore_to_place(struct code_study *study, uint64_t start, struct code_place place,
		      struct explorer *explorer, struct path *path)
{
	struct entry_search search = {explorer, study, place, path};
	follow_function(&search, start);
	return search.has_arrived;
}

static bool lowers_sp(const struct x86_moves *instruction)
{
	for (size_t i = 0; i < COUNT_OF(instruction->moves); i++) {
		const struct move *move = &instruction->moves[i];
		if (move->kind == MOVE_ADD && move->to == X86_RSP && move->offset < 0)
			return true;
	}
	return false;
}

static bool may_end_function(enum flow flow)
{
	return flow != FLOW_NEXT && flow != FLOW_PADDING && flow != FLOW_BRANCH;
}

typedef VEC(uint64_t) address_list;

// Blocks that follow the possible end of a function, and soon grow the stack.
static void list_starts(struct code_study *study, uint64_t place, address_list *starts)
{
	uint64_t first = place - MIN(place, (uint64_t)SEARCHED_BYTES), at = first, block = 0;
	uint64_t trusted = first + LEAD_IN_BYTES;
	size_t length = 0;
	bool is_between = false, is_past = false;
	while (at < place + SEARCHED_BYTES && (at <= place || (block && block <= place))) {
		struct x86_moves next = decoded_code_at(&study->code, at);
		is_past |= at == place;
		if (is_between && next.flow != FLOW_PADDING) {
			block = at < trusted ? 0 : at;
			is_between = false;
			length = 0;
		}
		if (block && block <= place && lowers_sp(&next))
			vec_push(starts, block);
		is_between |= may_end_function(next.flow);
		if (is_between || lowers_sp(&next) || ++length > MOST_BEFORE_PROLOGUE)
			block = 0;
		at += next.size;
	}
	if (!is_past)
		starts->count = 0;
}

static struct value evaluate(struct explorer *explorer, const struct path *path,
			     const struct formula *formula)
{
	struct value value = path->registers[formula->base];
	for (size_t i = 0; i < formula->terms; i++) {
		const struct stored_word *stored =
			i ? explorer_store_at(explorer, path, value) : NULL;
		if (i && !stored)
			return (struct value){SYMBOL_UNKNOWN};
		value = stored ? stored->value : value;
		value.offset += formula->offsets[i];
	}
	return value;
}

// `base` is the register that says where the stack pointer was on entry.
static struct formula find_saved(const struct explorer *explorer, const struct path *path,
				 uint8_t base, uint8_t number)
{
	struct value own = {number}, sp = path->registers[X86_RSP];
	struct formula formula = {number, value_equals(path->registers[number], own)};
	// The earliest store is the one that saves it.
	for (uint32_t next = path->last_store; next;) {
		const struct stored_word *store = &explorer->stores.items[next - 1];
		if (value_equals(store->value, own) && store->address.symbol == X86_RSP &&
		    (sp.symbol != X86_RSP || store->address.offset >= sp.offset))
			formula = (struct formula){
				base, 2, {store->address.offset - path->registers[base].offset}};
		next = store->earlier;
	}
	return formula;
}

static enum finding shape_at(struct explorer *explorer, const struct path *path,
			     const struct formula *expected, struct frame_shape *shape)
{
	if (expected && !value_equals(evaluate(explorer, path, expected), (struct value){X86_RSP}))
		return FOUND_CONFLICT;
	struct value fp = path->registers[X86_RBP];
	const struct stored_word *at_fp = explorer_store_at(explorer, path, fp);
	bool has_frame_pointer = fp.symbol == X86_RSP && at_fp &&
				 value_equals(at_fp->value, (struct value){X86_RBP});
	uint8_t base = has_frame_pointer ? X86_RBP : X86_RSP;
	if (path->registers[base].symbol != X86_RSP || (!has_frame_pointer && explorer->sp_varies))
		return FOUND_NOTHING;
	*shape = (struct frame_shape){{base, 1, {-path->registers[base].offset}},
				      .doubt = path->doubt};
	for (size_t i = 0; i < SAVED_REGISTERS; i++)
		shape->saved[i] = find_saved(explorer, path, base, saved_registers[i]);
	return FOUND_SHAPE;
}

enum finding shape_by_entry(struct code_study *study, struct code_place place,
			    const struct formula *expected, struct frame_shape *shape)
{
	scoped_vec address_list starts = {0};
	list_starts(study, place.address, &starts);
	for (size_t tried = 0; tried < MIN(starts.count, (size_t)MOST_STARTS_TRIED); tried++) {
		scoped(explorer) struct explorer explorer = {&study->code};
		struct path path;
		struct entry_search search = {&explorer, study, place, &path};
		follow_function(&search, starts.items[starts.count - 1 - tried]);
		if (search.has_arrived && search.is_confirmed && !search.is_refuted)
			return shape_at(&explorer, &path, expected, shape);
	}
	return FOUND_NOTHING;
}

// After clone(), the new thread clears the frame pointer, as the ABI has it for the outermost
// frame. It adjusts its stack, calls its function through a pointer, and exits.
static bool starts_thread_at(struct code_study *study, uint64_t mark, uint64_t place)
{
	bool has_passed = false, has_adjusted = false, has_called = false;
	for (uint64_t at = mark; at < place + THREAD_START_BYTES;) {
		struct x86_moves next = decoded_code_at(&study->code, at);
		has_passed |= at == place;
		has_adjusted |=
			!has_called && (next.spoiled >> X86_RSP & 1 || next.moves[1].to == X86_RSP);
		has_called |= next.flow == FLOW_CALL_COMPUTED;
		if (next.is_system_call)
			return has_passed && has_adjusted && has_called;
		if (next.flow != FLOW_NEXT && next.flow != FLOW_CALL_COMPUTED)
			return false;
		at += next.size;
	}
	return false;
}

bool is_thread_start(struct code_study *study, struct code_place place)
{
	for (uint64_t mark = place.address; place.address - mark < THREAD_START_BYTES; mark--) {
		if (decoded_code_at(&study->code, mark).clears_frame_pointer &&
		    starts_thread_at(study, mark, place.address))
			return true;
	}
	return false;
}
