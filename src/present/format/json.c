// An array with an object for each row, written a row at a time.
#include "present/format/json.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "base/text.h"
#include "present/format/table.h"

#include <inttypes.h>
#include <math.h>

enum { STYLE = JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15) };

// JSON cannot hold bytes that are not UTF-8.
static json_t *safe_string(const char *text)
{
	scoped_free char *safe = text_safe(text);
	return json_string(safe);
}

json_t *json_of_value(struct value value)
{
	switch (value.type) {
	case VALUE_IS_UNKNOWN:
		return json_null();
	case VALUE_IS_COUNT:
		return json_integer((json_int_t)value.whole);
	case VALUE_IS_CHANGE:
	case VALUE_IS_BYTES:
		return json_integer((json_int_t)CLAMP(value.real, -0x1p62, 0x1p62));
	case VALUE_IS_NS:
	case VALUE_IS_LENGTH_NS:
		return json_real(round(value.real / NS_PER_US) / 1e6);
	case VALUE_IS_PERCENT:
	case VALUE_IS_RATIO:
		return json_real(round(value.real * 1e6) / 1e6);
	case VALUE_IS_ADDRESS:
		return json_sprintf("0x%" PRIx64, value.whole);
	default:
		return json_string(value.text) ?: safe_string(value.text);
	}
}

static void begin(struct table *table)
{
	putc('[', table->out);
}

static void write_row(struct table *table, const struct row *row)
{
	json_auto_t *object = json_object();
	vec_for_each(column, &table->columns) {
		if (!column->is_shown)
			continue;
		json_object_set_new(object, column->header,
				    json_of_value(table_cell(table, column, row)));
		if (column->flags & IS_TREE)
			json_object_set_new(object, "Depth", json_integer(row->depth));
	}
	fputs(table->rows_written ? ",\n" : "\n", table->out);
	json_dumpf(object, table->out, STYLE);
}

static void end(struct table *table)
{
	fputs("\n]\n", table->out);
}

const struct table_format json_format = {begin, write_row, end};
