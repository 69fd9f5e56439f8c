#include "binary/isa/final_calls.h"
#include "binary/unwind/derive/study.h"

// For all the callees that one search meets: some thirty of the longest.
enum { MOST_CALLEE_WORK = 1 << 24 };

enum fate { FATE_RETURNS, FATE_NEVER_RETURNS, FATE_UNKNOWN };

struct fate_search {
	struct explorer explorer;
	enum fate fate;
};

void code_study_deinit(struct code_study *study)
{
	decoded_code_deinit(&study->code);
	elf_slots_deinit(&study->slots);
	map_deinit(&study->fate_by_callee);
}

// Calls are taken to return here. A path that runs from one that does not into another function
// has too deep a stack at that function's return.
static bool look_for_exit(void *context, struct path *path, const struct x86_moves *next)
{
	struct fate_search *search = context;
	struct value sp = path->registers[X86_RSP];
	bool is_balanced = value_equals(sp, (struct value){X86_RSP});
	if (next->flow == FLOW_RETURN && is_balanced) {
		search->fate = FATE_RETURNS;
		search->explorer.is_over = true;
	} else if (next->flow == FLOW_JUMP_COMPUTED ||
		   (next->flow == FLOW_JUMP_SLOT && is_balanced) ||
		   (next->flow == FLOW_RETURN && sp.symbol != X86_RSP)) {
		search->fate = FATE_UNKNOWN;
	}
	return true;
}

static enum fate fate_of_code(struct code_study *study, uint64_t start)
{
	if (study->callee_work > MOST_CALLEE_WORK)
		return FATE_UNKNOWN;
	struct fate_search search = {{&study->code, look_for_exit, &search}, FATE_NEVER_RETURNS};
	explorer_start(&search.explorer, start, DOUBT_NONE);
	explorer_follow(&search.explorer, DOUBT_NONE);
	if ((search.explorer.is_over || study->is_piece) && search.fate != FATE_RETURNS)
		search.fate = FATE_UNKNOWN;
	study->callee_work += search.explorer.work;
	explorer_deinit(&search.explorer);
	return search.fate;
}

static enum fate fate_of_slot(struct code_study *study, uint64_t slot)
{
	struct slot_target target;
	if (!elf_slot_target(&study->slots, slot, &target))
		return FATE_UNKNOWN;
	if (target.address)
		return fate_of_code(study, target.address);
	return is_final_call(target.name) ? FATE_NEVER_RETURNS : FATE_UNKNOWN;
}

struct x86_moves call_ending_at(struct code_study *study, uint64_t address)
{
	enum { DIRECT_BYTES = 5, SLOT_BYTES = 6 };
	struct x86_moves call = decoded_code_at(&study->code, address - DIRECT_BYTES);
	if (call.flow == FLOW_CALL && call.size == DIRECT_BYTES)
		return call;
	call = decoded_code_at(&study->code, address - SLOT_BYTES);
	return flow_is_call(call.flow) && call.size == SLOT_BYTES
		       ? call
		       : (struct x86_moves){.flow = FLOW_CALL_COMPUTED};
}

uint64_t slot_of_call(struct code_study *study, const struct x86_moves *call)
{
	if (call->flow != FLOW_CALL)
		return call->flow == FLOW_CALL_SLOT ? call->target : 0;
	struct x86_moves first = decoded_code_at(&study->code, call->target);
	if (first.flow == FLOW_PADDING)
		first = decoded_code_at(&study->code, call->target + first.size);
	return first.flow == FLOW_JUMP_SLOT ? first.target : 0;
}

static enum fate fate_of(struct code_study *study, const struct x86_moves *call)
{
	if (call->flow == FLOW_CALL_COMPUTED)
		return FATE_RETURNS;
	uint32_t fate = map_get(&study->fate_by_callee, call->target);
	if (fate != MAP_NONE)
		return fate;
	uint64_t slot = slot_of_call(study, call);
	fate = slot ? fate_of_slot(study, slot) : fate_of_code(study, call->target);
	map_put(&study->fate_by_callee, call->target, fate);
	return fate;
}

bool path_check_alignment(struct path *path, int32_t remainder)
{
	struct value sp = path->registers[X86_RSP];
	if (sp.symbol != path->call_sp.symbol ||
	    (sp.offset - path->call_sp.offset - remainder) % CALL_ALIGNMENT == 0)
		return true;
	path->doubt = DOUBT_REAL;
	return path->call_is_sure;
}

bool path_pass_call(struct code_study *study, struct path *path, const struct x86_moves *call)
{
	enum fate fate = fate_of(study, call);
	if (fate == FATE_NEVER_RETURNS || !path_check_alignment(path, 0))
		return false;
	path->call_sp = path->registers[X86_RSP];
	// A function that can return need not do so from every call, as with error(1, ...). Padding
	// then often shows that another function follows.
	bool is_padded =
		decoded_code_at(&study->code, path->address + call->size).flow == FLOW_PADDING;
	path->call_is_sure = fate == FATE_RETURNS && !is_padded;
	path->doubt = path->call_is_sure && path->doubt != DOUBT_REAL ? DOUBT_SLIGHT : DOUBT_REAL;
	return true;
}
