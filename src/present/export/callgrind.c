// Callgrind's text format: each function's own cost by line, and the whole cost of its calls.
#include "base/cleanup.h"
#include "base/macros.h"
#include "base/sort.h"
#include "base/text.h"
#include "present/export/code_lines.h"
#include "present/export/export.h"

#include <ctype.h>
#include <inttypes.h>

// The cost of a line itself, or of its calls of one function.
struct entry {
	struct exported_line line;
	uint32_t callee;     // NO_INDEX for none
	uint32_t open_calls; // on the path of the walk
	struct amounts amounts;
};

struct callgrind {
	struct answer *answer;
	struct code_lines lines;
	VEC(struct entry) entries;
	struct map entry_by_place_and_callee;
	struct intern_pool objects, files, functions; // the names written so far
	FILE *out;
};

static void callgrind_deinit(struct callgrind *g)
{
	code_lines_deinit(&g->lines);
	vec_deinit(&g->entries);
	map_deinit(&g->entry_by_place_and_callee);
	intern_pool_deinit(&g->objects);
	intern_pool_deinit(&g->files);
	intern_pool_deinit(&g->functions);
}

// A context becomes one more place, which calls the outermost functions.
static void add_context_places(struct callgrind *g, const struct grouping *of_context)
{
	vec_for_each(origin, &g->answer->contexts) {
		const char *label = grouping_label(of_context, &g->answer->view,
						   &(struct point){.origin = *origin});
		size_t function =
			vec_push(&g->lines.functions, (struct exported_function){label, ""});
		vec_push(&g->lines.of_place, (struct exported_line){(uint32_t)function, 0, ""});
	}
}

// NO_INDEX for the root of an answer without contexts.
static uint32_t place_of(const struct callgrind *g, const struct node *node)
{
	size_t place =
		node->place == NO_INDEX ? g->answer->places.count + node->context : node->place;
	return place < g->lines.of_place.count ? (uint32_t)place : NO_INDEX;
}

static struct entry *entry_of(struct callgrind *g, uint32_t place, uint32_t callee)
{
	uint32_t index = map_intern(&g->entry_by_place_and_callee, map_pair(place, callee),
				    (uint32_t)g->entries.count);
	if (index == g->entries.count)
		vec_push(&g->entries, (struct entry){g->lines.of_place.items[place], callee});
	return &g->entries.items[index];
}

// Readers add up the calls of a function to get its total, so its calls of itself are left out, and
// a call that recurs counts once.
static void sum_entries(struct callgrind *g)
{
	const struct node *nodes = g->answer->nodes.items;
	for (struct node_walk walk = WALK_START; answer_walk(g->answer, &walk);) {
		const struct node *node = &nodes[walk.node];
		if (node->parent == NO_INDEX || !major_weight(&node->costs.total))
			continue;
		if (!walk.is_leaving && major_weight(&node->costs.self))
			amounts_add(&entry_of(g, node->place, NO_INDEX)->amounts,
				    &node->costs.self);
		uint32_t caller = place_of(g, &nodes[node->parent]);
		uint32_t callee = g->lines.of_place.items[node->place].function;
		if (caller == NO_INDEX || g->lines.of_place.items[caller].function == callee)
			continue;
		struct entry *call = entry_of(g, caller, callee);
		if (walk.is_leaving)
			call->open_calls--;
		else if (!call->open_calls++)
			amounts_add(&call->amounts, &node->costs.total);
	}
}

// A name is spelled out once, and goes by its number from then on.
static void write_name(struct callgrind *g, const char *key, struct intern_pool *names,
		       const char *name)
{
	size_t known = names->entries.count;
	scoped_free char *safe = text_safe(*name ? name : "???");
	uint32_t number = intern_bytes(names, safe, strlen(safe));
	fprintf(g->out, "%s=(%" PRIu32 ")%s%s\n", key, number + 1, number < known ? "" : " ",
		number < known ? "" : safe);
}

static void write_function(struct callgrind *g, uint32_t index, bool is_callee)
{
	const struct exported_function *function = &g->lines.functions.items[index];
	const struct module *module = function->module;
	write_name(g, is_callee ? "cob" : "ob", &g->objects,
		   !module	   ? ""
		   : *module->path ? module->path
				   : module->name);
	write_name(g, is_callee ? "cfi" : "fl", &g->files, function->file);
	// Readers tell functions apart by file and name, and these are alike in stripped modules.
	bool is_ambiguous = module && !*function->file && strncmp(function->name, "func@", 5) == 0;
	write_name(g, is_callee ? "cfn" : "fn", &g->functions,
		   is_ambiguous
			   ? view_printf(&g->answer->view, "%s in %s", function->name, module->name)
			   : function->name);
}

static void write_costs(const struct callgrind *g, const struct amounts *amounts)
{
	vec_for_each(summed, &g->answer->view.catalog->major)
		fprintf(g->out, " %" PRIu64, amounts->of[summed->sum]);
	putc('\n', g->out);
}

// The format has no units, so a time has its own in its name: "CPU_ns".
static void write_event_name(FILE *out, const struct stream *stream)
{
	bool is_time = stream->unit == UNIT_NANOSECONDS;
	putc(' ', out);
	for (const char *letter = stream->brief; *letter && !(is_time && *letter == ' '); letter++)
		putc(isalnum((unsigned char)*letter) ? *letter : '_', out);
	fputs(is_time ? "_ns" : "", out);
}

static void write_header(struct callgrind *g)
{
	const struct profile *profile = g->answer->view.profile;
	scoped_free char *command = text_safe(profile_info(profile, INFO_COMMAND_LINE) ?: "");
	fprintf(g->out, "# callgrind format\nversion: 1\ncreator: Kelvin " KELVIN_VERSION "\n");
	fputs("desc: Call counts: not measured; each is the number of samples under the call\n",
	      g->out);
	fprintf(g->out, "cmd: %s\npositions: line\nevents:", command);
	vec_for_each(summed, &g->answer->view.catalog->major)
		write_event_name(g->out, summed->stream);
	fputs("\nsummary:", g->out);
	write_costs(g, &g->answer->total);
}

static void write_call(struct callgrind *g, const struct entry *call)
{
	// callgrind_annotate shows calls only at lines that have a cost of their own.
	fprintf(g->out, "%" PRIu32 " 0\n", call->line.line);
	write_function(g, call->callee, true);
	uint64_t samples = 0;
	vec_for_each(summed, &g->answer->view.catalog->major) {
		if (summed->count < QUANTITIES)
			samples += call->amounts.of[summed->count];
	}
	// The format cannot say that a count is unknown, and 0 would mean no call.
	fprintf(g->out, "calls=%" PRIu64 " %" PRIu32 "\n", MAX(samples, 1),
		g->lines.functions.items[call->callee].line);
}

static void begin_function(struct callgrind *g, uint32_t index)
{
	const struct exported_function *function = &g->lines.functions.items[index];
	putc('\n', g->out);
	write_function(g, index, false);
	// callgrind_annotate stumbles over a file that is named, but none of whose lines is.
	if (*function->file)
		fprintf(g->out, "%" PRIu32 " 0\n", MAX(function->line, 1));
}

static void write_entries(struct callgrind *g)
{
	uint32_t function = NO_INDEX;
	const char *file = NULL;
	vec_for_each(entry, &g->entries) {
		if (entry->line.function != function) {
			function = entry->line.function;
			file = g->lines.functions.items[function].file;
			begin_function(g, function);
		}
		if (entry->line.file != file)
			write_name(g, "fi", &g->files, file = entry->line.file);
		if (entry->callee != NO_INDEX)
			write_call(g, entry);
		fprintf(g->out, "%" PRIu32, entry->line.line);
		write_costs(g, &entry->amounts);
	}
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	return COMPARE(a->line.function, b->line.function) ?: COMPARE(a->line.line, b->line.line);
}

static struct error *write_callgrind(const struct query *query, struct answer *answer, FILE *out)
{
	scoped(callgrind) struct callgrind g = {answer, .out = out};
	struct grouping of_context = grouping_part(&query->grouping, false);
	code_lines_of(query, answer, &g.lines);
	if (of_context.count)
		add_context_places(&g, &of_context);
	sum_entries(&g);
	vec_sort_stable(&g.entries, compare_entries);
	write_header(&g);
	write_entries(&g);
	return NULL;
}

const struct exporter callgrind_exporter = {
	"callgrind", "The call graph with lines, for KCachegrind and callgrind_annotate",
	prepare_code_lines, write_callgrind};
