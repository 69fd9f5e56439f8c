// A function's source, each line with the time spent in it and under it.
#include "base/cleanup.h"
#include "base/macros.h"
#include "present/report/listing.h"
#include "present/report/source_text.h"

static struct error *prepare(struct report *report)
{
	struct table *table = &report->table;
	listing_prepare(report, DIMENSION_SOURCE_LINE);
	table_add_column(table, (struct column){table_is_text(table) ? "Line" : "Source Line",
						FROM_CELL, CELL_LINE, IS_KEY, "Source Line"});
	table_add_column(table, (struct column){"Source", FROM_CELL, CELL_CODE, IS_KEY | IS_CODE});
	return listing_finish_columns(report);
}

static const struct function *function_of(const struct row *row)
{
	return site_function(row->view->profile, row->point.site);
}

static bool lies_in(const struct row *row, const char *name)
{
	return function_is_called(row->view->profile, function_of(row), name);
}

// Time without a line goes with the file that declares the function.
static uint32_t file_of(const struct row *row)
{
	return row->point.site.line ? row->point.site.source_file : function_of(row)->source_file;
}

static int compare_sections(const struct row *a, const struct row *b)
{
	return COMPARE(function_of(a), function_of(b)) ?: COMPARE(file_of(a), file_of(b));
}

static uint64_t position_of(const struct row *row)
{
	return row->point.site.line;
}

// Returns the section's title, and warns of what is wrong with its text.
static const char *describe(struct report *report, const struct row *row,
			    const struct source_text *text, bool has_lines)
{
	static const char *const flaws[] = {
		[SOURCE_NOT_FOUND] = " (not found)",
		[SOURCE_CHANGED] = " (changed since the build)",
		[SOURCE_MAY_HAVE_CHANGED] = " (saved later, so perhaps changed since the build)",
		[SOURCE_SAME] = "",
	};
	const struct listener *listener = report->options->listener;
	const struct function *function = function_of(row);
	const char *path = row->view->profile->source_files.items[file_of(row)].path;
	const char *module = site_module(row->view->profile, row->point.site)->name;
	if (!has_lines) {
		tell(listener, MESSAGE_WARNING,
		     "%s in %s has no source lines; add '-group-by address' for its assembly",
		     function->name, module);
		return view_printf(row->view, "%s in %s", function->full_name, module);
	}
	if (text->match == SOURCE_NOT_FOUND)
		tell(listener, MESSAGE_WARNING,
		     "cannot find or read the source file %s; give its folder with "
		     "-source-search-dir",
		     path);
	else if (text->match != SOURCE_SAME)
		tell(listener, MESSAGE_WARNING,
		     "%s%s: times may stand beside the wrong lines; give the folder of the version "
		     "that was built with -source-search-dir",
		     text->path, flaws[text->match]);
	return view_printf(row->view, "%s in %s, %s%s", function->full_name, module,
			   text->path ?: path, flaws[text->match]);
}

static void add_line(struct rows *lines, struct row row, uint32_t number,
		     const struct source_text *text)
{
	row.cells[CELL_LINE] = number ? count_value(number) : (struct value){0};
	row.cells[CELL_CODE] = text_value(number ? source_text_line(text, number, row.view)
						 : "[No line information]");
	listing_add_place(&row, file_of(&row), number);
	vec_push(&lines->list, row);
}

// `timed` are the section's rows that have time, in the order of their lines.
static struct error *write_section(struct report *report, const struct row *timed, size_t count,
				   void *context)
{
	(void)context;
	const struct profile *profile = report->inputs->profile;
	const struct row *last = &timed[count - 1];
	const struct function *function = function_of(last);
	scoped(source_text) struct source_text text = {0};
	if (last->point.site.line)
		source_text_find(report->options, profile,
				 &profile->source_files.items[file_of(last)], &text);
	bool is_home = file_of(last) == function->source_file && function->line &&
		       function->line <= last->point.site.line;
	uint32_t number = is_home ? function->line : 0;

	scoped_vec struct rows lines = {0};
	for (const struct row *row = timed; row <= last; row++) {
		uint32_t line = row->point.site.line;
		for (; number && number < line && number <= text.lines.count; number++)
			add_line(&lines, listing_idle_row(last), number, &text);
		add_line(&lines, *row, line, &text);
		number = line ? line + 1 : number;
	}
	uint32_t end = source_text_function_end(&text, is_home ? function->line : 0,
						last->point.site.line);
	for (; number && number <= end; number++)
		add_line(&lines, listing_idle_row(last), number, &text);
	listing_write_lines(report, describe(report, last, &text, last->point.site.line), &lines);
	return NULL;
}

static struct error *write_source(struct report *report)
{
	return listing_write(report, &(struct listing_kind){lies_in, compare_sections, position_of,
							    write_section});
}

const struct report_type source_report = {.terminal_limit = SIZE_MAX, prepare, write_source};
