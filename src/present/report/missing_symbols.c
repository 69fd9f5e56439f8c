#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "present/report/advice.h"

// Shares of the whole, in per cent, from which a module matters. Lines matter less to a report that
// does not show them.
enum { LEAST_SHARE = 2, LEAST_SHARE_OF_UNUSED_LINES = 10 };
// In nanoseconds, less is a few samples, whatever share they make.
#define LEAST_WEIGHT (10 * NS_PER_MS)

enum cure {
	CURE_FIND_FILE,
	CURE_DEBUG_FILE,
	CURE_REBUILD,
	CURE_KERNEL,
	CURE_RECORDED_KERNEL,
	CURE_JIT,
	CURES
};

struct gap {
	const struct module *module;
	uint64_t unnamed, unlined; // the second includes the first
	uint64_t weight;	   // whichever of them matters
};

static bool shows_lines(const struct report_options *options)
{
	const struct query *query = &options->query;
	return options->function || query->modes.loops != LOOPS_HIDDEN ||
	       grouping_has(&query->grouping, DIMENSION_SOURCE_LINE) ||
	       grouping_has(&query->grouping, DIMENSION_SOURCE_FILE);
}

static int compare_gaps(const void *left, const void *right)
{
	const struct gap *a = left, *b = right;
	return COMPARE(b->weight, a->weight) ?: COMPARE(a->module, b->module);
}

// One for each module, the largest first.
static struct gap *find_gaps(const struct report_options *options, const struct answer *answer)
{
	const struct profile *profile = answer->view.profile;
	struct gap *gaps = xcalloc(profile->modules.count, sizeof(*gaps));
	for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
		struct site site = site_of_frame(profile, frame);
		const struct function *function = site_function(profile, site);
		uint64_t weight = site.line ? 0 : answer->weight_of_frame.items[frame];
		gaps[function->module].unlined += weight;
		gaps[function->module].unnamed += function->type == FUNCTION_NAMED ? 0 : weight;
	}
	uint64_t one_percent = lead_weight(&answer->total) / 100;
	uint64_t line_share = shows_lines(options) ? LEAST_SHARE : LEAST_SHARE_OF_UNUSED_LINES;
	for (size_t i = 0; i < profile->modules.count; i++) {
		struct gap *gap = &gaps[i];
		uint32_t type = (gap->module = &profile->modules.items[i])->type;
		// The user can do nothing about the code that Kelvin adds to a program.
		if (strncmp(gap->module->name, "libkelvin-", strlen("libkelvin-")) == 0)
			continue;
		if (type == MODULE_FILE && !profile_info(profile, INFO_NAMES_ONLY) &&
		    gap->unlined >= MAX(line_share * one_percent, LEAST_WEIGHT))
			gap->weight = gap->unlined;
		else if (type != MODULE_NONE && type != MODULE_VDSO &&
			 gap->unnamed >= MAX(LEAST_SHARE * one_percent, LEAST_WEIGHT))
			gap->weight = gap->unnamed;
	}
	qsort(gaps, profile->modules.count, sizeof(*gaps), compare_gaps);
	return gaps;
}

static enum cure append_cause(struct buffer *line, const struct module *module)
{
	if (module->type != MODULE_FILE) {
		buffer_printf(line, "no names");
		return module->type == MODULE_KERNEL ? CURE_KERNEL : CURE_JIT;
	}
	switch (module->state) {
	case MODULE_MISSING:
		buffer_printf(line, "the file %s is missing", module->path);
		return CURE_FIND_FILE;
	case MODULE_MISMATCH:
		buffer_printf(line, "%s is of another build", module->rejected_path);
		return CURE_FIND_FILE;
	case MODULE_STRIPPED:
		buffer_printf(line, "stripped");
		return CURE_DEBUG_FILE;
	default:
		buffer_printf(line, "%sbuilt without -g",
			      module->state == MODULE_COMPLETE ? "partly " : "");
		return CURE_REBUILD;
	}
}

static void append_cures(struct buffer *line, unsigned cures, const char *path)
{
	static const char *const advice[CURES] = {
		[CURE_FIND_FILE] = "find the very build that was profiled",
		[CURE_DEBUG_FILE] = "get an unstripped copy or its debug file (a -dbgsym or "
				    "-debuginfo package, or set DEBUGINFOD_URLS)",
		[CURE_REBUILD] = "for lines, rebuild with -g and collect again",
		[CURE_KERNEL] = "for the kernel's names, collect as root or with "
				"kernel.kptr_restrict=0",
		[CURE_RECORDED_KERNEL] =
			"for the kernel's names, record as root, run 'perf archive' there, and "
			"import again with its contents as -search-dir",
		[CURE_JIT] = "have the runtime write a perf map (node --perf-basic-prof, java "
			     "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit)",
	};
	unsigned by_search = 1U << CURE_FIND_FILE | 1U << CURE_DEBUG_FILE;

	for (size_t cure = 0; cure < CURES; cure++) {
		if (cures & 1U << cure)
			buffer_printf(line, "; %s", advice[cure]);
		if (cure == CURE_DEBUG_FILE && cures & by_search)
			buffer_printf(line, ", then run: kelvin -finalize -r %s -search-dir DIR",
				      path);
	}
}

void advise_on_symbols(const struct report_options *options, const struct report_input *input,
		       const struct answer *answer)
{
	scoped_free char *path = shell_quote(input->path);
	if (shows_lines(options) && profile_info(input->profile, INFO_NAMES_ONLY))
		tell(options->listener, MESSAGE_WARNING,
		     "a fast finalization left out lines, loops and machine code; run: kelvin "
		     "-finalize -r %s",
		     path);
	scoped_free struct gap *gaps = find_gaps(options, answer);
	scoped(buffer) struct buffer line = {0};
	unsigned cures = 0;
	bool lacks_names = false;
	for (size_t i = 0; i < input->profile->modules.count && gaps[i].weight; i++) {
		buffer_printf(&line, "%s%s (%.0f%% of the time: ", i ? ", " : "",
			      gaps[i].module->name,
			      percent_of(gaps[i].weight, lead_weight(&answer->total)));
		cures |= 1U << append_cause(&line, gaps[i].module);
		buffer_printf(&line, ")");
		lacks_names |= gaps[i].unnamed > 0;
	}
	if (!cures)
		return;
	if (was_imported(input->profile) && cures & 1U << CURE_KERNEL)
		cures ^= 1U << CURE_KERNEL | 1U << CURE_RECORDED_KERNEL;
	append_cures(&line, cures, path);
	tell(options->listener, MESSAGE_WARNING, "no %s for %s",
	     lacks_names ? "symbols or source lines" : "source lines", buffer_text(&line));
}
