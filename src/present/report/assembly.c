// A function's instructions, from the result or else from its file, each with its time.
// Of a function that it was inlined into, only the basic blocks in which it was sampled are shown.
#include "base/cleanup.h"
#include "base/sort.h"
#include "binary/isa/isa.h"
#include "present/report/listing.h"

// The instructions of one host, the function that holds the machine code, in one context.
struct section {
	const struct isa *isa;
	const struct function *host;
	const struct row *timed, *timed_end; // those not yet listed, in order of address
	struct row idle;
	// By their starts, or by an address where that is unknown. A host that is itself the
	// function is shown whole.
	struct map shown_blocks;
	bool is_whole, lacks_code, has_gaps;
	struct map function_by_start; // of the host's module
	struct rows lines;
};

static void section_deinit(struct section *section)
{
	map_deinit(&section->shown_blocks);
	map_deinit(&section->function_by_start);
	vec_deinit(&section->lines.list);
}

static struct error *prepare(struct report *report)
{
	struct table *table = &report->table;
	bool by_block = grouping_has(&report->query.grouping, DIMENSION_BLOCK);
	listing_prepare(report, DIMENSION_ADDRESS);
	if (by_block)
		table_add_column(table,
				 (struct column){"Basic Block", FROM_CELL, CELL_BLOCK, IS_KEY});
	table_add_column(table, (struct column){"Code Location", FROM_CELL, CELL_ADDRESS, IS_KEY});
	table_add_column(table, (struct column){"Source Line", FROM_ATTRIBUTE,
						ATTRIBUTE_SOURCE_LINE, IN_BOTH});
	table_add_column(table,
			 (struct column){"Assembly", FROM_CELL, CELL_CODE, IS_KEY | IS_CODE});
	return listing_finish_columns(report);
}

static const struct frame *frame_of(const struct row *row)
{
	return &row->view->profile->frames.items[row->point.site.frame];
}

static struct site host_site(const struct row *row)
{
	return site_outermost(row->view->profile, row->point.site);
}

static const struct function *host_of(const struct row *row)
{
	return site_function(row->view->profile, host_site(row));
}

static bool lies_in(const struct row *row, const char *name)
{
	const struct profile *profile = row->view->profile;
	struct site site = site_of_frame(profile, row->point.site.frame);
	do {
		if (function_is_called(profile, site_function(profile, site), name))
			return true;
	} while (site_step_out(profile, &site));
	return false;
}

static int compare_sections(const struct row *a, const struct row *b)
{
	return COMPARE(host_of(a), host_of(b));
}

static uint64_t position_of(const struct row *row)
{
	return frame_of(row)->address;
}

static void add_line(struct section *section, struct row row, uint64_t address, uint64_t block)
{
	row.cells[CELL_ADDRESS] = address_value(address);
	row.cells[CELL_BLOCK] = address_value(block);
	if (section->is_whole || map_get(&section->shown_blocks, block ?: address) != MAP_NONE)
		vec_push(&section->lines.list, row);
}

// A listing may lack the calls around its lines, which a sampled frame always has.
static void add_sampled_places(struct row *row, const struct row *timed)
{
	const struct profile *profile = row->view->profile;
	struct site site = site_of_frame(profile, timed->point.site.frame);
	do
		listing_add_place(row, site.source_file, site.line);
	while (site_step_out(profile, &site));
}

static void add_listed_places(struct row *row, const struct code_listing *listing, uint64_t address)
{
	const struct code_line *lines = listing->lines.items;
	size_t end = vec_count_at_most(&listing->lines, address, address);
	struct code_line own = end ? lines[end - 1] : (struct code_line){0};
	row->point.site.source_file = own.source_file;
	row->point.site.line = own.line;
	for (size_t i = end;
	     i-- > 0 && lines[i].address == own.address && end - i <= CODE_MOST_CALLS + 1;)
		listing_add_place(row, lines[i].source_file, lines[i].line);
}

// Time at addresses whose machine code was not kept is listed all the same.
static void add_bare_lines(struct section *section, uint64_t before)
{
	for (; section->timed < section->timed_end && frame_of(section->timed)->address < before;
	     section->timed++) {
		const struct frame *frame = frame_of(section->timed);
		size_t listed = section->lines.list.count;
		struct row row = *section->timed;
		add_sampled_places(&row, section->timed);
		add_line(section, row, frame->address, frame->block);
		section->lacks_code |= section->lines.list.count > listed;
	}
}

static struct bytes code_from(const struct code_listing *listing, size_t offset)
{
	return (struct bytes){listing->bytes.data + offset, listing->bytes.size - offset};
}

static void find_block_starts(const struct section *section, const struct code_listing *listing,
			      uint64_t start, struct map *starts)
{
	for (size_t offset = 0; offset < listing->bytes.size;) {
		struct instruction next =
			isa_decode(section->isa, start + offset, code_from(listing, offset));
		offset += next.size;
		bool jumps = next.flow == FLOW_BRANCH || next.flow == FLOW_JUMP;
		if (jumps)
			map_put(starts, next.target, 0);
		if (jumps || next.flow == FLOW_JUMP_SLOT || next.flow == FLOW_JUMP_COMPUTED ||
		    next.flow == FLOW_RETURN || next.flow == FLOW_TRAP)
			map_put(starts, start + offset, 0);
	}
	for (const struct row *row = section->timed; row < section->timed_end; row++)
		map_put(starts, frame_of(row)->block, 0);
}

// A target that has a row in reports goes by that name. Older results have no other names.
static size_t spell_instruction(struct section *section, uint64_t address, struct bytes code,
				const char *target, struct value *spelled)
{
	struct view *view = section->idle.view;
	scoped(buffer) struct buffer text = {0};
	size_t size = isa_format(section->isa, address, code, &text);
	struct instruction decoded = isa_decode(section->isa, address, code);
	uint32_t known = map_get(&section->function_by_start, decoded.target);
	if (known != MAP_NONE && (target || decoded.flow == FLOW_CALL || decoded.flow == FLOW_JUMP))
		target = view->profile->functions.items[known].name;
	if (target)
		buffer_printf(&text, " <%s>", target);
	*spelled = text_value(intern_string(&view->strings, buffer_text(&text)));
	return size;
}

static void add_range(struct section *section, const struct found_range *range)
{
	const struct code_listing *listing = &range->listing;
	scoped(map) struct map block_starts = {0};
	add_bare_lines(section, range->start);
	find_block_starts(section, listing, range->start, &block_starts);
	uint64_t block = range->start;
	for (size_t offset = 0; offset < listing->bytes.size;) {
		uint64_t address = range->start + offset;
		struct row row = section->idle;
		offset += spell_instruction(section, address, code_from(listing, offset),
					    code_listing_target(listing, address),
					    &row.cells[CELL_CODE]);
		if (map_get(&block_starts, address) != MAP_NONE)
			block = address;
		add_listed_places(&row, listing, address);
		for (; section->timed < section->timed_end &&
		       frame_of(section->timed)->address < range->start + offset;
		     section->timed++) {
			amounts_add(&row.costs.self, &section->timed->costs.self);
			amounts_add(&row.costs.total, &section->timed->costs.total);
			add_sampled_places(&row, section->timed);
			block = frame_of(section->timed)->block ?: block;
		}
		add_line(section, row, address, block);
	}
}

ORDER_BY(compare_ranges, struct found_range, start)

static struct error *read_kept_code(const struct profile *profile, uint32_t function,
				    struct found_code *kept)
{
	vec_for_each(range, &profile->code_ranges) {
		if (range->function != function)
			continue;
		vec_push(&kept->ranges, (struct found_range){function, range->start});
		TRY(profile_read_code(profile, range, &vec_last(&kept->ranges).listing));
	}
	return NULL;
}

// Returns whether there were any.
static bool add_ranges(struct section *section, struct found_code *code, uint32_t function)
{
	bool has_any = false;
	vec_sort(&code->ranges, compare_ranges);
	vec_for_each(range, &code->ranges) {
		if (range->function == function)
			add_range(section, range);
		has_any |= range->function == function;
	}
	return has_any;
}

static bool is_partly_omitted(const struct profile *profile, uint32_t function)
{
	vec_for_each(omitted, &profile->omitted_code) {
		if (omitted->function == function)
			return true;
	}
	return false;
}

static struct error *add_code(struct section *section, struct found_code *found)
{
	const struct profile *profile = section->idle.view->profile;
	for (uint32_t i = 0; i < profile->functions.count; i++) {
		const struct function *function = &profile->functions.items[i];
		if (function->module == section->host->module && function->start)
			map_put(&section->function_by_start, function->start, i);
	}
	uint32_t host = (uint32_t)(section->host - profile->functions.items);
	if (section->isa && !add_ranges(section, found, host)) {
		scoped(found_code) struct found_code kept = {0};
		TRY(read_kept_code(profile, host, &kept));
		section->has_gaps =
			add_ranges(section, &kept, host) && is_partly_omitted(profile, host);
	}
	add_bare_lines(section, UINT64_MAX);
	return NULL;
}

static void explain_lack(const struct report *report, const struct section *section,
			 const struct found_code *found)
{
	const struct profile *profile = report->inputs->profile;
	const struct listener *listener = report->options->listener;
	const struct function *host = section->host;
	const char *lack =
		section->has_gaps ? "machine code only near the samples of" : "no machine code for";
	vec_for_each(lost, &found->lost) {
		if (lost->module != host->module)
			continue;
		const struct module_file *noted = profile_module_file(profile, lost->module);
		const char *path = noted ? noted->path : profile->modules.items[lost->module].path;
		tell(listener, MESSAGE_WARNING,
		     "the result has %s %s, and %s %s; add '-search-dir DIR' with the build that "
		     "ran, and next time keep all code with '-finalization-mode archive'",
		     lack, host->name, *lost->rejected_path ? lost->rejected_path : path,
		     *lost->rejected_path ? "is another build" : "cannot be read any more");
		return;
	}
	tell(listener, MESSAGE_WARNING,
	     "the result has %s %s: it comes only from a file that a full finalization found; "
	     "'kelvin -finalize -search-dir DIR' looks again",
	     lack, host->name);
}

static struct error *write_section(struct report *report, const struct row *timed, size_t count,
				   void *found)
{
	const char *name = report->options->function;
	const struct profile *profile = report->inputs->profile;
	const struct isa *isa =
		isa_of_module(profile->modules.items[host_of(timed)->module].machine,
			      profile_info(profile, INFO_MACHINE));
	scoped(section) struct section section = {isa, host_of(timed), timed, timed + count};
	section.idle = listing_idle_row(timed);
	section.idle.point.site = host_site(timed);
	section.is_whole = function_is_called(profile, section.host, name);
	for (const struct row *row = timed; row < timed + count; row++) {
		if (lies_in(row, name))
			map_put(&section.shown_blocks,
				frame_of(row)->block ?: frame_of(row)->address, 0);
	}

	TRY(add_code(&section, found));
	if ((section.lacks_code || section.has_gaps) && section.host->type != FUNCTION_PLACEHOLDER)
		explain_lack(report, &section, found);
	const char *module = profile->modules.items[section.host->module].name;
	listing_write_lines(report,
			    section.is_whole ? view_printf(timed->view, "%s in %s",
							   section.host->full_name, module)
					     : view_printf(timed->view, "%s, inlined into %s in %s",
							   name, section.host->full_name, module),
			    &section.lines);
	return NULL;
}

// For all hosts of the function at once, since each look at a file reads its debug information.
static void find_unkept_code(const struct report_input *input, const char *name,
			     struct found_code *found)
{
	const struct profile *profile = input->profile;
	if (!input->code_finder.find || profile_info(profile, INFO_NAMES_ONLY))
		return;
	scoped_free bool *is_kept = xcalloc(profile->functions.count, sizeof(bool));
	vec_for_each(range, &profile->code_ranges)
		is_kept[range->function] = true;
	vec_for_each(omitted, &profile->omitted_code)
		is_kept[omitted->function] = false;
	scoped_free uint32_t *host_of_scope = xcalloc(profile->scopes.count, sizeof(uint32_t));
	scoped_free bool *is_wanted = xcalloc(profile->functions.count, sizeof(bool));
	for (size_t i = 0; i < profile->scopes.count; i++) {
		const struct scope *scope = &profile->scopes.items[i];
		uint32_t host = host_of_scope[i] =
			scope->parent == NO_INDEX ? scope->function : host_of_scope[scope->parent];
		if (!is_kept[host] &&
		    function_is_called(profile, &profile->functions.items[scope->function], name))
			is_wanted[host] = true;
	}
	input->code_finder.find(&input->code_finder, profile, is_wanted, found);
}

static struct error *write_assembly(struct report *report)
{
	scoped(found_code) struct found_code found = {0};
	find_unkept_code(report->inputs, report->options->function, &found);
	return listing_write(report, &(struct listing_kind){lies_in, compare_sections, position_of,
							    write_section, &found});
}

const struct report_type assembly_report = {.terminal_limit = SIZE_MAX, prepare, write_assembly};
