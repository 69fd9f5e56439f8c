// A table for people. Its cells wait in `pending` until their widths are known.
#include "base/cleanup.h"
#include "base/macros.h"
#include "present/format/fit.h"
#include "present/format/table.h"

enum {
	GAP = 2,
	NARROWEST_NAME = 14,
	NARROWEST_READABLE_KEY = 28,
	WIDEST_UNFITTED_INDENT = 64,
	KEY_WEIGHT = 3, // how much wider than other columns a key stays when room is short
};

// Comes before each cell's text in `pending`.
struct cell_header {
	uint32_t depth;
	uint32_t size; // with the NUL
	bool is_number;
};

struct layout {
	const struct column *column;
	size_t width; // 0 if it is left out
	bool is_number, is_filled;
};

struct layouts {
	VEC(struct layout) of_column;
};

static struct value cell_for_people(const struct table *table, const struct column *column,
				    const struct row *row)
{
	struct value value = table_cell(table, column, row);
	bool is_zero = value.type >= VALUE_IS_NS ? value.real == 0
						 : value.type == VALUE_IS_COUNT && !value.whole;
	bool is_metric = column->source == FROM_SELF || column->source == FROM_TOTAL;
	bool is_sparse = table->hides_zeros
				 ? value.type >= VALUE_IS_NS || is_metric
				 : is_metric && column->metric != table->catalog->metrics.items;
	if (is_zero && is_sparse && !table->style->column_count)
		return (struct value){0};
	if (column->source != FROM_ATTRIBUTE || row->blank & ATTRIBUTE_BIT(column->index))
		return value;
	if (column->dimension && value.type == VALUE_IS_UNKNOWN)
		return text_value(dimension_label(column->dimension, row->view, &row->point));
	if (column->index == ATTRIBUTE_SOURCE_LINE)
		return text_value(attribute_text(column->index, NULL, row->view, &row->point));
	return value;
}

static void add_cell(struct table *table, struct value value, uint32_t depth)
{
	scoped(buffer) struct buffer text = {0};
	append_for_people(&text, value);
	struct cell_header header = {depth, (uint32_t)text.size + 1, value.type > VALUE_IS_TEXT};
	buffer_append(&table->pending, &header, sizeof(header));
	buffer_append(&table->pending, buffer_text(&text), header.size);
}

static void add_row(struct table *table, const struct row *row)
{
	const char *name = "";
	vec_for_each(column, &table->columns) {
		if (!column->is_shown)
			continue;
		struct value value = cell_for_people(table, column, row);
		// A placeholder is its own module, which need not be said twice.
		if (value.type == VALUE_IS_TEXT && value.text == name && *name == '[')
			value = (struct value){0};
		else if (value.type == VALUE_IS_TEXT)
			name = value.text;
		add_cell(table, value, column->flags & IS_TREE ? row->depth : 0);
	}
}

static const char *next_cell(const uint8_t **next, struct cell_header *header)
{
	memcpy(header, *next, sizeof(*header));
	const char *text = (const char *)*next + sizeof(*header);
	*next += sizeof(*header) + header->size;
	return text;
}

static void measure(const struct table *table, struct layouts *layouts)
{
	vec_for_each(column, &table->columns) {
		if (column->is_shown)
			vec_push(&layouts->of_column,
				 (struct layout){column, text_width(column->header)});
	}
	const uint8_t *next = table->pending.data;
	for (size_t row = 0; row < table->rows_written; row++) {
		vec_for_each(layout, &layouts->of_column) {
			struct cell_header header;
			const char *text = next_cell(&next, &header);
			size_t width = text_width(text) + MIN(header.depth, WIDEST_UNFITTED_INDENT);
			layout->width = MAX(layout->width, width);
			layout->is_number |= header.is_number;
			layout->is_filled |= *text != '\0';
		}
	}
	vec_for_each(layout, &layouts->of_column) {
		if (!layout->is_filled && !table->style->column_count)
			layout->width = 0;
	}
}

static size_t line_width(const struct layouts *layouts)
{
	size_t width = 0;
	vec_for_each(layout, &layouts->of_column)
		width += layout->width ? layout->width + GAP : 0;
	return width - MIN(width, GAP);
}

static size_t claim_to_shrink(const struct layout *layout, size_t narrowest_key)
{
	bool is_key = layout->column->flags & IS_KEY;
	if (layout->is_number || layout->width <= (is_key ? narrowest_key : NARROWEST_NAME))
		return 0;
	return is_key ? layout->width : layout->width * KEY_WEIGHT;
}

static void narrow_names(struct layouts *layouts, size_t width, size_t narrowest_key)
{
	while (line_width(layouts) > width) {
		struct layout *widest = NULL;
		size_t best_claim = 0;
		vec_for_each(layout, &layouts->of_column) {
			size_t claim = claim_to_shrink(layout, narrowest_key);
			widest = claim > best_claim ? layout : widest;
			best_claim = MAX(claim, best_claim);
		}
		if (!widest)
			return;
		widest->width--;
	}
}

// Figures are never narrowed. Before names become hard to read, columns go from the right, down to
// the first figure, unless they were asked for.
static void fit(const struct table *table, struct layouts *layouts)
{
	size_t width = table->style->width;
	vec_for_each(layout, &layouts->of_column) {
		if (!layout->is_number)
			layout->width = MIN(layout->width, MAX(width, NARROWEST_NAME));
	}
	narrow_names(layouts, width, NARROWEST_READABLE_KEY);
	for (size_t i = layouts->of_column.count; i-- > 1 && !table->style->column_count;) {
		struct layout *layout = &layouts->of_column.items[i];
		if (line_width(layouts) <= width || layout[-1].column->flags & IS_KEY)
			break;
		layout->width = 0;
	}
	narrow_names(layouts, width, NARROWEST_NAME);
}

static void append_repeated(struct buffer *out, char letter, size_t count)
{
	memset(buffer_reserve(out, count), letter, count);
	out->size += count;
}

// Past the room for indenting, a number gives the depth, so that deep trees stay narrow.
static void append_indent(struct buffer *cell, size_t depth, size_t width)
{
	size_t most = MIN(width / 2, WIDEST_UNFITTED_INDENT);
	if (depth <= most)
		append_repeated(cell, ' ', depth);
	else
		buffer_printf(cell, "%*zu> ", (int)most - 2, depth);
}

static void append_cell(struct buffer *line, const struct layout *layout, const char *text,
			size_t depth)
{
	if (!layout->width)
		return;
	scoped(buffer) struct buffer cell = {0};
	append_indent(&cell, depth, layout->width);
	size_t room = layout->width - MIN(cell.size, layout->width);
	if (layout->column->flags & IS_CODE)
		append_cut(&cell, text, MAX(room, 4));
	else
		append_abbreviated(&cell, text, MAX(room, 4));
	size_t padding = layout->width - MIN(text_width(buffer_text(&cell)), layout->width);
	size_t before = layout->is_number ? padding : 0;
	append_repeated(line, ' ', before);
	buffer_append(line, cell.data, cell.size);
	append_repeated(line, ' ', padding - before + GAP);
}

static void write_line(const struct table *table, struct buffer *line, bool is_heading)
{
	while (line->size && line->data[line->size - 1] == ' ')
		line->size--;
	write_heading(table->out, buffer_text(line), is_heading && table->style->colour);
	line->size = 0;
}

static void write_headers(const struct table *table, const struct layouts *layouts)
{
	scoped(buffer) struct buffer line = {0};
	vec_for_each(layout, &layouts->of_column)
		append_cell(&line, layout, layout->column->header, 0);
	write_line(table, &line, true);
	vec_for_each(layout, &layouts->of_column) {
		append_repeated(&line, '-', layout->width);
		append_repeated(&line, ' ', layout->width ? GAP : 0);
	}
	write_line(table, &line, false);
}

static void write_all_rows(struct table *table)
{
	if (!table->rows_written)
		return;
	scoped_vec struct layouts layouts = {0};
	measure(table, &layouts);
	if (table->style->width)
		fit(table, &layouts);
	write_headers(table, &layouts);
	scoped(buffer) struct buffer line = {0};
	const uint8_t *next = table->pending.data;
	for (size_t row = 0; row < table->rows_written; row++) {
		vec_for_each(layout, &layouts.of_column) {
			struct cell_header header;
			const char *text = next_cell(&next, &header);
			append_cell(&line, layout, text, header.depth);
		}
		write_line(table, &line, false);
	}
}

const struct table_format text_format = {NULL, add_row, write_all_rows};
