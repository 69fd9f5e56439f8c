#include "base/cleanup.h"
#include "base/text.h"
#include "present/format/table.h"

// Quotes make tabs and line ends safe; other control characters are spelled out.
static void append_text(struct buffer *field, const char *text)
{
	// A spreadsheet would run it as a formula.
	const char *first = text + strspn(text, "\t\n");
	if (*first && strchr("=+-@", *first))
		buffer_append(field, "'", 1);
	scoped_free char *copy = xstrdup(text);
	for (char *rest = copy, *piece; (piece = strsep(&rest, "\t\n"));) {
		buffer_append_safe(field, piece);
		if (rest)
			buffer_append(field, text + (rest - copy) - 1, 1);
	}
}

static void write_field(struct table *table, struct value value)
{
	struct buffer *field = &table->pending;
	field->size = 0;
	if (value.type == VALUE_IS_TEXT)
		append_text(field, value.text);
	else
		value_append(field, value);
	const char *text = buffer_text(field);
	// Leading spaces outside quotes are a tree's indent.
	if (!strpbrk(text, "\"\t\n") && !strpbrk(text, table->style->delimiter) && *text != ' ') {
		fputs(text, table->out);
		return;
	}
	putc('"', table->out);
	for (; *text; text++) {
		if (*text == '"')
			putc('"', table->out);
		putc(*text, table->out);
	}
	putc('"', table->out);
}

// The headers if `row` is NULL.
static void write_line(struct table *table, const struct row *row)
{
	const char *delimiter = "";
	vec_for_each(column, &table->columns) {
		if (!column->is_shown)
			continue;
		fputs(delimiter, table->out);
		delimiter = table->style->delimiter;
		if (row && column->flags & IS_TREE)
			fprintf(table->out, "%*s", (int)row->depth, "");
		write_field(table,
			    row ? table_cell(table, column, row) : text_value(column->header));
	}
	putc('\n', table->out);
}

static void write_headers(struct table *table)
{
	write_line(table, NULL);
}

const struct table_format csv_format = {write_headers, write_line};
