#include "cli/report_options.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"
#include "cli/messages.h"
#include "cli/overruled.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

// For files and pipes: wide, and yet a 500-character name does not push the figures out of sight.
enum { WIDTH_WITHOUT_TERMINAL = 160, WIDEST_TERMINAL = 10000 };

void report_request_deinit(struct report_request *request)
{
	filters_deinit(&request->options.query.filters);
	vec_deinit(&request->sort_keys);
	free(request->function);
}

bool asks_for_choices(const char *value)
{
	return value && strcmp(value, "?") == 0;
}

void print_choice(const char *name, const char *description)
{
	printf("%-12s  %s\n", name, description);
}

static void answer_with(struct report_request *request, const char *name, const char *description)
{
	request->is_answered = true;
	if (!request->is_silent)
		print_choice(name, description);
}

size_t count_results(const struct arguments *arguments)
{
	return argument_list(arguments, OPTION_RESULT_DIR).count ?: 1;
}

static bool list_asks(struct texts list)
{
	for (size_t i = 0; i < list.count; i++) {
		if (asks_for_choices(list.items[i]))
			return true;
	}
	return false;
}

static struct view_modes modes_of(const struct arguments *arguments)
{
	static const enum loop_mode loops[] = {
		[LOOP_CHOICE_FUNCTION_ONLY] = LOOPS_HIDDEN,
		[LOOP_CHOICE_LOOP_ONLY] = LOOPS_ONLY,
		[LOOP_CHOICE_LOOP_AND_FUNCTION] = LOOPS_AND_FUNCTIONS,
	};
	static const enum stack_mode stacks[] = {
		[STACK_CHOICE_ALL] = STACKS_ALL,
		[STACK_CHOICE_USER_ONLY] = STACKS_USER_ONLY,
		[STACK_CHOICE_USER_PLUS_ONE] = STACKS_USER_PLUS_ONE,
	};
	return (struct view_modes){loops[argument_choice(arguments, OPTION_LOOP_MODE)],
				   stacks[argument_choice(arguments, OPTION_CALL_STACK_MODE)],
				   !argument_flag(arguments, OPTION_INLINE_MODE)};
}

struct error *request_read_query(struct report_request *request, const struct arguments *arguments)
{
	struct query *query = &request->options.query;
	struct texts keys = argument_list(arguments, OPTION_GROUP_BY);
	struct texts filters = argument_list(arguments, OPTION_FILTER);
	const char *time = argument_text(arguments, OPTION_TIME_FILTER);
	request->options.listener = &messages_listener;
	request->options.event = argument_text(arguments, OPTION_EVENT);
	query->modes = modes_of(arguments);
	if (list_asks(keys) || list_asks(filters)) {
		for (size_t i = 0; i < NAMED_DIMENSIONS; i++)
			answer_with(request, dimensions[i].name,
				    attributes[dimensions[i].attribute].header);
		return NULL;
	}
	if (asks_for_choices(time)) {
		answer_with(request, "BEGIN:END", "Seconds from the start; either may be left out");
		return NULL;
	}
	for (size_t i = 0; i < keys.count; i++) {
		const struct dimension *dimension;
		TRY(dimension_find(keys.items[i], &dimension));
		grouping_add(&query->grouping, dimension);
	}
	for (size_t i = 0; i < filters.count; i++)
		TRY(filters_add(&query->filters, filters.items[i]));
	return time ? filters_set_time(&query->filters, time) : NULL;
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

static struct error *read_delimiter(struct report_request *request, const char *typed)
{
	static const struct {
		const char *name, *text, *help;
	} delimiters[] = {
		{"comma", ",", "The default"},
		{"tab", "\t", "The default when called as vtune or amplxe-cl"},
		{"semicolon", ";", "For spreadsheets that write a decimal comma"},
		{"colon", ":", "Column names that hold one are then quoted"},
	};
	const char **delimiter = &request->options.style.delimiter;
	*delimiter = strcmp(typed, "\\t") == 0 ? "\t" : typed;
	for (size_t i = 0; i < COUNT_OF(delimiters); i++) {
		if (names_equal(typed, delimiters[i].name))
			*delimiter = delimiters[i].text;
		if (asks_for_choices(typed))
			answer_with(request, delimiters[i].name, delimiters[i].help);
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
	request->is_html = argument_choice(arguments, OPTION_FORMAT) == FORMAT_CHOICE_HTML;
	if (request->is_html && request->options.type != &summary_report)
		return error_with_hint(error_usage("only the summary comes as HTML"),
				       "use '-report summary', or see the rest with 'kelvin -gui'");
	if (delimiter && !argument_given(arguments, OPTION_FORMAT))
		style->format = &csv_format;
	return read_delimiter(request, delimiter ?: messages_called_as_vtune() ? "tab" : "comma");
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

static void read_columns(struct report_request *request, const struct arguments *arguments)
{
	struct texts columns = argument_list(arguments, OPTION_COLUMN);
	bool descending = argument_precedes(arguments, OPTION_SORT_DESC, OPTION_SORT_ASC);
	request->lists_columns = list_asks(columns);
	for (int pass = 0; pass < 2; pass++, descending = !descending) {
		struct texts keys =
			argument_list(arguments, descending ? OPTION_SORT_DESC : OPTION_SORT_ASC);
		request->lists_columns |= list_asks(keys);
		for (size_t i = 0; i < keys.count; i++)
			vec_push(&request->sort_keys, (struct sort_key){keys.items[i], descending});
	}
	if (request->lists_columns)
		return;
	struct table_style *style = &request->options.style;
	style->columns = columns.items;
	style->column_count = columns.count;
	style->sort_keys = request->sort_keys.items;
	style->sort_key_count = request->sort_keys.count;
}

static struct error *read_source_object(struct report_request *request, const char *typed)
{
	if (asks_for_choices(typed)) {
		answer_with(request, "function=NAME",
			    "A function, as the hotspots report names it");
		return NULL;
	}
	scoped(filters) struct filters parsed = {0};
	scoped_error struct error *err = filters_add(&parsed, typed);
	if (err || !parsed.list.count || parsed.list.items->excludes ||
	    parsed.list.items->dimension != &dimensions[DIMENSION_FUNCTION])
		return error_with_hint(error_usage("-source-object cannot show '%s'", typed),
				       "name a function, as in '-source-object function=main'");
	request->options.function = request->function = take_pointer(&parsed.list.items->value);
	return NULL;
}

struct error *request_read_report(struct report_request *request, const struct arguments *arguments)
{
	struct report_options *options = &request->options;
	struct texts source_dirs = argument_list(arguments, OPTION_SOURCE_SEARCH_DIR);
	const char *source_object = argument_text(arguments, OPTION_SOURCE_OBJECT);
	options->input_count = count_results(arguments);
	TRY(report_type_find(argument_text(arguments, ACTION_REPORT), &options->type));
	TRY(request_read_query(request, arguments));
	options->limit = (size_t)argument_integer(arguments, OPTION_LIMIT);
	options->hide_advice = !argument_flag(arguments, REPORT_KNOB_SHOW_ISSUES);
	options->thresholds =
		(struct frame_thresholds){argument_number(arguments, OPTION_SLOW_FRAMES),
					  argument_number(arguments, OPTION_FAST_FRAMES)};
	options->source_dirs = source_dirs.items;
	options->source_dir_count = source_dirs.count;
	TRY(read_format(request, arguments));
	options->style.units = units_of(arguments, options->type);
	read_columns(request, arguments);
	return source_object ? read_source_object(request, source_object) : NULL;
}
