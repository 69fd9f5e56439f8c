#include "analysis/calls/collect/windows.h"

#include "analysis/calls/call_counts.h"
#include "base/macros.h"
#include "binary/isa/x86.h"

// How far before a short jump the window that moves it may start.
enum { MOST_LEAD_BYTES = 20 };

static const char too_short[] = "it is shorter than a jump, and may be called through a pointer";
static const char jumped_into[] = "a jump into its first bytes cannot be redirected";
static const char cannot_move[] = "its first instructions cannot be moved";

struct chooser {
	struct code_map *map;
	struct windows *windows;
};

void windows_deinit(struct windows *windows)
{
	vec_deinit(&windows->all);
	vec_deinit(&windows->entries);
}

static void add_window(struct chooser *c, struct window window)
{
	for (uint64_t at = window.start; at < window.end; at++)
		code_map_mark(c->map, at, MARK_MOVED);
	vec_push(&c->windows->all, window);
}

// Takes back the windows that were added after the first `count`.
static void keep_windows(struct chooser *c, size_t count)
{
	while (c->windows->all.count > count) {
		struct window window = c->windows->all.items[--c->windows->all.count];
		for (uint64_t at = window.start; at < MIN(window.end, c->map->span.end); at++)
			c->map->marks[at - c->map->span.start] &= ~MARK_MOVED;
	}
}

static bool can_move(const struct code_map *map, const struct instruction *in)
{
	enum { STACK_POINTER = 4, BY_REGISTER = 3, NEAR_CALL = 2 };
	ZydisDecodedInstruction info;
	if ((code_map_marks(map, in->address) & MARK_MOVED) ||
	    !x86_decode_briefly(code_map_bytes(map, in->address), &info))
		return false;
	switch (in->flow) {
	case FLOW_BRANCH:
		// Only Jcc has a long form; LOOP and JRCXZ could not reach back from a trampoline.
		return info.meta.category == ZYDIS_CATEGORY_COND_BR &&
		       (info.opcode >> 4 == 0x7 || info.opcode >> 4 == 0x8);
	case FLOW_CALL_SLOT:
	case FLOW_CALL_COMPUTED:
		// The return address is pushed before the operand is read.
		return info.raw.modrm.reg == NEAR_CALL &&
		       (info.raw.modrm.rm != STACK_POINTER ||
			(info.raw.modrm.mod != BY_REGISTER && info.raw.sib.base != STACK_POINTER));
	case FLOW_CALL:
	case FLOW_JUMP:
		return true;
	default:
		// Handlers of these look at where they came from.
		return info.mnemonic != ZYDIS_MNEMONIC_SYSCALL &&
		       info.mnemonic != ZYDIS_MNEMONIC_INT &&
		       info.mnemonic != ZYDIS_MNEMONIC_INT3 && in->flow != FLOW_TRAP &&
		       (!in->target || info.address_width == 64);
	}
}

// The transfers to the range, by pointers to the first and past the last.
struct transfers {
	const struct transfer *next, *end;
};

static size_t count_transfers_below(const struct code_map *map, uint64_t address)
{
	return address ? vec_count_at_most(&map->transfers, target, address - 1) : 0;
}

static struct transfers transfers_to(const struct code_map *map, uint64_t start, uint64_t end)
{
	const struct transfer *all = map->transfers.items;
	if (!all)
		return (struct transfers){0};
	return (struct transfers){all + count_transfers_below(map, start),
				  all + count_transfers_below(map, MAX(start, end))};
}

// Whether nothing ever runs from the end of a window up to where its patch ends.
static bool is_spare(const struct code_map *map, uint64_t start, uint64_t end)
{
	struct transfers into = transfers_to(map, start, end);
	for (uint64_t at = start; at < end; at++) {
		const struct piece *piece = code_map_piece_at(map, at);
		uint8_t marks = code_map_marks(map, at);
		if ((piece && piece->start == at) || (marks & (MARK_PINNED | MARK_MOVED)) ||
		    (at == start && !(marks & MARK_INSTRUCTION)))
			return false;
	}
	for (uint64_t at = start; at < end;) {
		struct instruction in = code_map_decode(map, at);
		if (in.flow != FLOW_PADDING || !(code_map_marks(map, at) & MARK_INSTRUCTION) ||
		    code_map_head(map, at) != at)
			return false;
		at += in.size;
	}
	return into.next == into.end;
}

static bool is_long(const struct code_map *map, const struct instruction *transfer)
{
	ZydisDecodedInstruction info;
	return x86_decode_briefly(code_map_bytes(map, transfer->address), &info) &&
	       info.raw.imm[0].size == 32;
}

static const char *grow_window(struct chooser *c, const struct piece *piece, struct window window,
			       uint64_t most_end);

// Makes sure that the call or jump can be given another target.
static bool redirect(struct chooser *c, const struct instruction *transfer, bool may_move)
{
	uint64_t at = transfer->address;
	if ((code_map_marks(c->map, at) & MARK_MOVED) || is_long(c->map, transfer))
		return true;
	// Deep in a function, a computed jump may have targets that no table shows.
	const struct piece *piece = code_map_piece_at(c->map, at);
	if (!may_move || piece->has_computed_jump)
		return false;
	uint64_t head = code_map_head(c->map, piece->start);
	for (uint64_t start = at; start >= head && at - start < MOST_LEAD_BYTES; start--) {
		if ((code_map_marks(c->map, start) & MARK_INSTRUCTION) &&
		    !grow_window(c, piece, (struct window){start, at + 1, NO_COUNTER}, 0))
			return true;
	}
	return false;
}

// Once it is patched, nothing may land inside the window, and a loop back to its start must not
// count as a call.
static bool redirect_all_into(struct chooser *c, struct window window)
{
	bool counts = window.counter != NO_COUNTER;
	if (counts && (code_map_marks(c->map, window.start) & MARK_LOOPED))
		return false;
	for (uint64_t at = window.start + 1; at < window.end; at++) {
		if (code_map_marks(c->map, at) & MARK_PINNED)
			return false;
	}
	for (struct transfers into = transfers_to(c->map, window.start, window.end);
	     into.next != into.end; into.next++) {
		struct instruction in = code_map_decode(c->map, into.next->source);
		if (in.target == window.start && (!counts || code_map_is_call(c->map, &in)))
			continue;
		if (!(code_map_marks(c->map, in.target) & MARK_INSTRUCTION) ||
		    !redirect(c, &in, counts))
			return false;
	}
	return true;
}

// Adds the shortest safe window that holds the given one, trying longer ones that end before
// `most_end`. Returns NULL, or why there is none.
static const char *grow_window(struct chooser *c, const struct piece *piece, struct window window,
			       uint64_t most_end)
{
	const uint64_t least_end = window.end, patch_end = window.start + PATCH_BYTES;
	const char *why_not = NULL;
	for (window.end = window.start; window.end < piece->end;) {
		struct instruction in = code_map_decode(c->map, window.end);
		if (!can_move(c->map, &in))
			return why_not ?: cannot_move;
		window.end += in.size;
		bool is_call = instruction_is_call(&in);
		bool fits = window.end >= patch_end || (!flow_goes_on(in.flow) && !is_call &&
							is_spare(c->map, window.end, patch_end));
		if (fits && window.end >= least_end) {
			size_t count = c->windows->all.count;
			add_window(c, window);
			if (redirect_all_into(c, window))
				return NULL;
			keep_windows(c, count);
			why_not = jumped_into;
			if (window.end >= most_end)
				break;
		}
		// It must return to the module, where exceptions and the callee expect it to.
		if (is_call)
			return why_not ?: cannot_move;
	}
	return why_not ?: too_short;
}

static const char *count_at_head(struct chooser *c, const struct piece *function)
{
	uint64_t head = code_map_head(c->map, function->start);
	return grow_window(c, function,
			   (struct window){head, head, (uint32_t)c->windows->entries.count},
			   function->has_computed_jump ? 0 : function->start + NEAR_ENTRY_BYTES);
}

static bool count_at_callers(struct chooser *c, const struct piece *function)
{
	uint64_t entry = function->start, head = code_map_head(c->map, entry);
	if (code_map_marks(c->map, entry) & (MARK_PINNED | MARK_FALLEN_INTO))
		return false;
	size_t count = c->windows->all.count, callers = 0;
	for (struct transfers into = transfers_to(c->map, entry, head + 1); into.next != into.end;
	     into.next++) {
		struct instruction in = code_map_decode(c->map, into.next->source);
		if (!code_map_is_call(c->map, &in))
			continue;
		if (in.target != entry || !redirect(c, &in, true)) {
			keep_windows(c, count);
			return false;
		}
		callers++;
	}
	// With no caller in sight, it is reached in a way that was not understood, or not at all.
	if (callers)
		add_window(c, (struct window){entry, entry, (uint32_t)c->windows->entries.count});
	return callers;
}

static int compare_windows(const void *left, const void *right)
{
	const struct window *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end);
}

void windows_choose(struct windows *windows, struct code_map *map)
{
	struct chooser c = {map, windows};
	scoped_vec VEC(struct piece *) without_window = {0};
	vec_for_each(piece, &map->pieces) {
		if (!piece_is_function(piece))
			continue;
		piece->why_not = count_at_head(&c, piece);
		if (piece->why_not)
			vec_push(&without_window, piece);
		else
			vec_push(&windows->entries, piece->start);
	}
	vec_for_each(piece, &without_window) {
		if (count_at_callers(&c, *piece)) {
			(*piece)->why_not = NULL;
			vec_push(&windows->entries, (*piece)->start);
		}
	}
	vec_sort(&windows->all, compare_windows);
}
