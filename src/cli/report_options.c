#include "cli/report_options.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "cli/common/messages.h"
#include "cli/overruled.h"
#include "cli/results.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WIDEST_TERMINAL = 10000 };

static const struct {
	const char *name, *text, *help;
} delimiters[] = {
	{"comma", ",", "The default"},
	{"tab", "\t", "The default when called as vtune or amplxe-cl"},
	{"semicolon", ";", "For spreadsheets that write a decimal comma"},
	{"colon", ":", "Column names that hold one are then quoted"},
};

static void print_choice(FILE *out, const char *name, const char *description)
{
	fprintf(out, "%-12s  %s\n", name, description);
}

static void print_keys(FILE *out)
{
	scoped(profile) struct profile profile = {0};
	scoped(catalog) struct catalog catalog = {0};
	profile_of_all_analyses(&profile);
	catalog_init(&catalog, &profile, &profile.streams.items[STREAM_OF_CPU_TIME]);
	vec_for_each(key, &catalog.keys)
		print_choice(out, (*key)->name, attribute_header((*key)->attribute, (*key)->label));
}

bool answer_questions(const struct arguments *arguments, const struct report_request *request,
		      FILE *out)
{
	bool of_keys = report_request_asks_for_keys(request);
	bool of_time = !of_keys && is_question(request->time_filter);
	bool of_delimiter = is_question(argument_text(arguments, OPTION_CSV_DELIMITER));
	bool of_object = is_question(request->source_object);
	if (of_keys)
		print_keys(out);
	if (of_time)
		print_choice(out, "BEGIN:END", "Seconds from the start; either may be left out");
	for (size_t i = 0; of_delimiter && i < COUNT_OF(delimiters); i++)
		print_choice(out, delimiters[i].name, delimiters[i].help);
	if (of_object)
		print_choice(out, "function=NAME", "A function, as the hotspots report names it");
	return of_keys || of_time || of_delimiter || of_object;
}

static size_t terminal_width(int fd)
{
	struct winsize size = {0};
	return ioctl(fd, TIOCGWINSZ, &size) ? 0 : size.ws_col;
}

struct table_style style_of_standard_output(void)
{
	uint64_t width = terminal_width(STDOUT_FILENO);
	const char *columns = getenv("COLUMNS");
	if (!width && !(columns && parse_unsigned(columns, &width)))
		width = 0;
	// What goes through a pipe, to less or head, usually ends on the same terminal.
	struct stat status;
	if (!width && !fstat(STDOUT_FILENO, &status) && S_ISFIFO(status.st_mode))
		width = terminal_width(STDERR_FILENO);
	return (struct table_style){&text_format,
				    .width = MIN(width, WIDEST_TERMINAL) ?: WIDTH_WITHOUT_TERMINAL,
				    .colour = wants_colour(STDOUT_FILENO)};
}

static struct error *read_delimiter(const char *typed, const char **delimiter)
{
	*delimiter = strcmp(typed, "\\t") == 0 ? "\t" : typed;
	for (size_t i = 0; i < COUNT_OF(delimiters); i++) {
		if (names_equal(typed, delimiters[i].name))
			*delimiter = delimiters[i].text;
	}
	if (strpbrk(typed, "\"\r\n"))
		return error_with_hint(
			error_usage("a CSV delimiter cannot hold a quote or line end"),
			"use comma, tab, semicolon, colon or other text");
	return NULL;
}

static struct error *read_format(struct report_request *request, const struct arguments *arguments)
{
	static const struct table_format *const formats[] = {
		[FORMAT_CHOICE_TEXT] = &text_format,
		[FORMAT_CHOICE_CSV] = &csv_format,
		[FORMAT_CHOICE_JSON] = &json_format,
		[FORMAT_CHOICE_HTML] = &text_format, // whose columns the page has
	};
	struct table_style *style = &request->options.style;
	const char *delimiter = argument_text(arguments, OPTION_CSV_DELIMITER);
	if (argument_given(arguments, OPTION_REPORT_OUTPUT)) {
		*style = (struct table_style){.width = WIDTH_WITHOUT_TERMINAL};
	} else {
		*style = style_of_standard_output();
		request->options.is_on_terminal = isatty(STDOUT_FILENO);
	}
	if (argument_given(arguments, OPTION_REPORT_WIDTH))
		style->width = (size_t)argument_integer(arguments, OPTION_REPORT_WIDTH);
	style->format = formats[argument_choice(arguments, OPTION_FORMAT)];
	if (argument_choice(arguments, OPTION_FORMAT) == FORMAT_CHOICE_HTML &&
	    !request->options.type->has_page)
		return error_with_hint(error_usage("only the summary comes as HTML"),
				       "use '-report summary', or see the rest with 'kelvin -gui'");
	if (delimiter && !argument_given(arguments, OPTION_FORMAT))
		style->format = &csv_format;
	return read_delimiter(delimiter
				      ?: messages_called_as_vtune() ? "tab"
								    : "comma",
			      &style->delimiter);
}

static enum units units_of(const struct arguments *arguments, const struct report_type *type)
{
	static const enum units units[] = {
		[SHOW_CHOICE_VALUES] = UNITS_VALUES,
		[SHOW_CHOICE_PERCENT] = UNITS_PERCENT,
		[SHOW_CHOICE_SAMPLES] = UNITS_SAMPLES,
		[SHOW_CHOICE_EVENTS] = UNITS_VALUES,
	};
	bool applies = argument_given(arguments, OPTION_SHOW_AS) &&
		       option_tunes_report(OPTION_SHOW_AS, type);
	return applies ? units[argument_choice(arguments, OPTION_SHOW_AS)] : UNITS_USUAL;
}

static struct words words_of(const struct arguments *arguments, enum option_id id)
{
	struct words words = {0};
	vec_for_each(text, &arguments->values[id].texts)
		vec_push(&words, *text);
	return words;
}

struct error *request_of_arguments(const struct arguments *arguments,
				   struct report_request *request)
{
	struct words source_dirs = argument_list(arguments, OPTION_SOURCE_SEARCH_DIR);
	*request = (struct report_request){
		.keys = words_of(arguments, OPTION_GROUP_BY),
		.filters = words_of(arguments, OPTION_FILTER),
		.columns = words_of(arguments, OPTION_COLUMN),
		.ascending = words_of(arguments, OPTION_SORT_ASC),
		.descending = words_of(arguments, OPTION_SORT_DESC),
		.sorts_descending_first =
			argument_precedes(arguments, OPTION_SORT_DESC, OPTION_SORT_ASC),
		.time_filter = argument_text(arguments, OPTION_TIME_FILTER),
		.source_object = argument_text(arguments, OPTION_SOURCE_OBJECT),
	};
	struct report_options *options = &request->options;
	*options = (struct report_options){
		.query.modes = {(enum loop_mode)argument_choice(arguments, OPTION_LOOP_MODE),
				(enum stack_mode)argument_choice(arguments, OPTION_CALL_STACK_MODE),
				!argument_flag(arguments, OPTION_INLINE_MODE)},
		.input_count = count_results(arguments),
		.limit = (size_t)argument_integer(arguments, OPTION_LIMIT),
		.event = argument_text(arguments, OPTION_EVENT),
		.source_dirs = source_dirs.items,
		.source_dir_count = source_dirs.count,
		.thresholds = {argument_number(arguments, OPTION_SLOW_FRAMES),
			       argument_number(arguments, OPTION_FAST_FRAMES)},
		.hide_advice = !argument_flag(arguments, REPORT_KNOB_SHOW_ISSUES),
		.listener = &messages_listener,
	};
	if (arguments->action != ACTION_REPORT)
		return NULL;
	TRY(report_type_find(argument_text(arguments, ACTION_REPORT), &options->type));
	TRY(read_format(request, arguments));
	options->style.units = units_of(arguments, options->type);
	return NULL;
}
