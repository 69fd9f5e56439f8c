#include "finalize/routine_listing.h"

#include "base/macros.h"
#include "store/result/profile.h"

// The lines of the inlined calls that lead to this one, the outermost first.
static void add_call_lines(const struct routine_lister *lister, uint32_t call, uint64_t address,
			   struct code_listing *listing)
{
	const struct routine_call *calls = lister->routine->calls.items;
	size_t first = listing->lines.count;
	vec_resize(&listing->lines, first + MIN(calls[call].depth, (uint32_t)CODE_MOST_CALLS));
	for (; call; call = calls[call].parent) {
		if (calls[call].depth <= CODE_MOST_CALLS)
			listing->lines.items[first + calls[call].depth - 1] = (struct code_line){
				address, lister->source_file(lister->context, calls[call].file),
				calls[call].line};
	}
}

// Where the next line or inlined call begins or ends.
static uint64_t next_change(const struct routine *routine, uint64_t address)
{
	size_t row = vec_count_at_most(&routine->lines, address, address);
	size_t span = vec_count_at_most(&routine->spans, address, address);
	return MIN(row < routine->lines.count ? routine->lines.items[row].address : UINT64_MAX,
		   span < routine->spans.count ? routine->spans.items[span].address : UINT64_MAX);
}

static void add_listing_lines(const struct routine_lister *lister, struct address_range range,
			      struct code_listing *listing)
{
	const struct routine *routine = lister->routine;
	uint32_t last_call = NO_INDEX;
	for (uint64_t address = range.start; routine->lines.count && address < range.end;
	     address = next_change(routine, address)) {
		const struct routine_line *row = routine_line_at(routine, address);
		struct code_line line = {address, lister->source_file(lister->context, row->file),
					 row->line};
		uint32_t call = routine_call_at(routine, address);
		if (call == last_call && vec_last(&listing->lines).line == line.line &&
		    vec_last(&listing->lines).source_file == line.source_file)
			continue;
		add_call_lines(lister, call, address, listing);
		vec_push(&listing->lines, line);
		last_call = call;
	}
}

static void add_listing_targets(const struct routine_lister *lister, struct address_range range,
				struct code_listing *listing)
{
	vec_for_each(reference, lister->references) {
		// Ranges that overlap give an instruction twice.
		if (!range_contains(range, reference->address) ||
		    (listing->targets.count &&
		     reference->address <= vec_last(&listing->targets).address))
			continue;
		const char *name =
			binary_target_name(lister->binary, reference->target,
					   reference->is_transfer, lister->routine->entry);
		if (name)
			code_listing_add_target(listing, reference->address, name);
	}
}

bool routine_can_list(const struct binary *binary, struct address_range range)
{
	return range.end - range.start <=
	       MIN(binary_bytes_at(binary, range.start).size, (size_t)CODE_CHUNK_MOST_BYTES);
}

bool routine_list(const struct routine_lister *lister, struct address_range range,
		  struct code_listing *listing)
{
	if (!routine_can_list(lister->binary, range))
		return false;
	code_listing_clear(listing);
	buffer_append(&listing->bytes, binary_bytes_at(lister->binary, range.start).data,
		      range.end - range.start);
	add_listing_lines(lister, range, listing);
	add_listing_targets(lister, range, listing);
	return true;
}
