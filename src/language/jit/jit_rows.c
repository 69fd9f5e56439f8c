#include "language/jit/jit_rows.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/memory.h"
#include "binary/unwind/derived.h"
#include "language/jit/jit_rules.h"

#include <xxhash.h>

enum {
	// Past this many, rows are forgotten, which keeps a long run's memory flat.
	MOST_KEPT = 1 << 16,
	PAGE_BYTES = 4096,
	COMPARED_BYTES = 32,
	// A far search for a return is followed by a rest this many times as long.
	REST_FACTOR = 30,
	FAR_ALLOWANCE_NS = 5 * NS_PER_MS,
};

// How long a row is used before its code is read again. A row that does no more than follow the
// frame pointer does no more harm than that, once it is stale.
#define TRUSTED_NS (10 * NS_PER_MS)
#define TRUSTED_IF_HARMLESS_NS NS_PER_SECOND

static const struct {
	size_t before, after;
} window_bytes[] = {[REACH_NEAR] = {32, 64}, [REACH_FAR] = {4096, 32768}};

struct kept_row {
	struct unwind_row row;
	uint64_t source; // a hash of the code; or of a dump's rules, their offset
	int64_t checked_ns;
	bool is_replaced; // the process has other code there than the dump
};

struct jit_rows {
	struct elf_image no_image;
	struct unwind_table table;
	struct map kept_by_place;
	VEC(struct kept_row) kept;
	struct buffer window;
	int64_t rested_ns; // when the far searches so far will have been rested for
};

void jit_rows_free(struct jit_rows *rows)
{
	if (!rows)
		return;
	unwind_table_deinit(&rows->table);
	map_deinit(&rows->kept_by_place);
	vec_deinit(&rows->kept);
	buffer_deinit(&rows->window);
	free(rows);
}

// REACH_NONE stands for the dump.
static struct kept_row *kept_for(struct jit_rows *rows, const struct dynamic_place *place,
				 enum reach reach)
{
	if (rows->kept.count == MOST_KEPT) {
		map_deinit(&rows->kept_by_place);
		rows->kept.count = 0;
	}
	uint64_t key = (place->pc * 2 + place->is_return) * REACHES + reach;
	uint32_t index = map_intern(&rows->kept_by_place, key, (uint32_t)rows->kept.count);
	if (index == rows->kept.count)
		vec_push(&rows->kept, (struct kept_row){0});
	return &rows->kept.items[index];
}

static bool is_due(const struct kept_row *kept, const struct unwind_arch *arch, int64_t now_ns)
{
	bool is_harmless = kept->row.kind == ROW_NONE ||
			   (kept->row.kind == ROW_SIMPLE && kept->row.cfa_register == arch->fp);
	return now_ns - kept->checked_ns >= (is_harmless ? TRUSTED_IF_HARMLESS_NS : TRUSTED_NS) ||
	       !kept->checked_ns;
}

static bool is_replaced(const struct jit_ruled_code *code, pid_t tid, uint64_t address)
{
	uint8_t live[COMPARED_BYTES], dumped[COMPARED_BYTES];
	size_t size = MIN(sizeof(live), code->piece->size);
	uint64_t inside = MIN(address - code->piece->start, code->piece->size - size);
	return code->piece->code_offset &&
	       read_memory_of(tid, code->piece->start + inside, live, size) == size &&
	       read_at(code->fd, dumped, size, code->piece->code_offset + inside) &&
	       memcmp(live, dumped, size) != 0;
}

static struct unwind_row row_from_dump(struct jit_rows *rows, struct jit_source *source, pid_t tid,
				       const struct dynamic_place *place)
{
	// A call may be its function's last instruction.
	uint64_t address = place->pc - place->is_return;
	struct jit_ruled_code code;
	if (!source || !jit_source_find_rules(source, address, place->time_ns, &code))
		return (struct unwind_row){.kind = ROW_NONE};
	struct kept_row *kept = kept_for(rows, place, REACH_NONE);
	uint64_t identity =
		hash_u64(code.piece->rules_offset + hash_u64(code.piece->start)) + code.fd;
	if (kept->source != identity)
		*kept = (struct kept_row){jit_rules_row(code.fd, code.piece, address, &rows->table),
					  identity};
	if (code.is_certain)
		return kept->row;
	int64_t now_ns = monotonic_ns();
	if (is_due(kept, place->arch, now_ns)) {
		kept->is_replaced = is_replaced(&code, tid, address);
		kept->checked_ns = now_ns;
	}
	return kept->is_replaced ? (struct unwind_row){.kind = ROW_NONE} : kept->row;
}

// Returns its address. It is left empty if the pc cannot be read.
static uint64_t read_window(struct buffer *window, pid_t tid, uint64_t pc, enum reach reach)
{
	uint64_t starts[] = {pc - MIN(pc, window_bytes[reach].before), pc - pc % PAGE_BYTES};
	for (size_t i = 0; i < COUNT_OF(starts) && starts[i] >= starts[0]; i++) {
		size_t size = pc - starts[i] + window_bytes[reach].after;
		window->size = 0;
		window->size = read_memory_of(tid, starts[i], buffer_reserve(window, size), size);
		if (window->size > pc - starts[i])
			return starts[i];
	}
	window->size = 0;
	return 0;
}

static struct unwind_row derive(struct jit_rows *rows, uint64_t start,
				const struct dynamic_place *place)
{
	scoped(elf_image) struct elf_image image;
	elf_image_init_piece(&image, place->arch->machine, start,
			     (struct bytes){rows->window.data, rows->window.size});
	return derived_row_in_piece(&rows->table, &image, place->pc, place->is_return);
}

static struct unwind_row row_from_code(struct jit_rows *rows, pid_t tid,
				       const struct dynamic_place *place)
{
	struct kept_row *kept = kept_for(rows, place, place->reach);
	int64_t now_ns = monotonic_ns();
	if (!is_due(kept, place->arch, now_ns))
		return kept->row;
	bool is_far = place->reach == REACH_FAR;
	if (is_far && rows->rested_ns - now_ns > (int64_t)FAR_ALLOWANCE_NS * REST_FACTOR)
		return (struct unwind_row){.kind = ROW_NONE};
	int64_t start_cpu_ns = is_far ? own_cpu_ns() : 0;
	uint64_t start = read_window(&rows->window, tid, place->pc, place->reach);
	uint64_t hash = XXH3_64bits(rows->window.data, rows->window.size);
	// A process's last samples are heard of after its memory has gone.
	if (rows->window.size && hash != kept->source)
		*kept = (struct kept_row){derive(rows, start, place), hash};
	kept->checked_ns = now_ns;
	if (is_far)
		rows->rested_ns =
			MAX(rows->rested_ns, now_ns) + (own_cpu_ns() - start_cpu_ns) * REST_FACTOR;
	return kept->row;
}

struct unwind_row jit_rows_find(struct jit_rows **rows, struct jit_source *source, pid_t tid,
				const struct dynamic_place *place, struct unwind_table **table)
{
	if (!*rows) {
		*rows = xcalloc(1, sizeof(**rows));
		unwind_table_init(&(*rows)->table, place->arch, &(*rows)->no_image);
	}
	*table = &(*rows)->table;
	if ((*table)->arch != place->arch)
		return (struct unwind_row){.kind = ROW_NONE};
	struct unwind_row row = {.kind = ROW_NONE};
	if (place->reach != REACH_FAR)
		row = row_from_dump(*rows, source, tid, place);
	return row.kind != ROW_NONE || place->reach == REACH_NONE
		       ? row
		       : row_from_code(*rows, tid, place);
}
