#include "present/format/table.h"

#include "base/cleanup.h"
#include "base/lack.h"
#include "base/macros.h"
#include "base/text.h"

#define NO_EVENTS                                                                                  \
	"such column in this report", "'-report hw-events' has those of a result with events"

// Each name is the part that gives away a column of VTune's.
static const struct lack lacking_columns[] = {
	{"Hardware Event Count", NO_EVENTS},
	{"Instructions Retired", NO_EVENTS},
	{"CPI Rate", NO_EVENTS},
	{"Vectorization", "loops in this report", "add '-loop-mode loop-and-function'"},
};

void table_deinit(struct table *table)
{
	vec_deinit(&table->columns);
	vec_deinit(&table->sort_columns);
	intern_pool_deinit(&table->names);
	buffer_deinit(&table->pending);
}

// A result declares the names of its metrics, labels and events, so they are made safe here, for
// every format.
static const char *spell_name(struct table *table, const char *pattern, const char *metric)
{
	const char *mark = metric ? strchr(pattern, '@') : NULL;
	scoped_free char *name =
		mark ? xasprintf("%.*s%s%s", (int)(mark - pattern), pattern, metric, mark + 1)
		     : NULL;
	scoped_free char *safe = text_safe(name ?: pattern);
	return intern_string(&table->names, safe);
}

void table_add_column(struct table *table, struct column column)
{
	enum units units = table->style->units;
	const struct metric *metric = column.metric;
	if ((column.source == FROM_SELF || column.source == FROM_TOTAL) && units == UNITS_PERCENT)
		column.flags |= IS_SHARE;
	else if (units == UNITS_VALUES && !(column.flags & IS_EXTRA))
		column.flags &= ~IS_SHARE;
	if (column.flags & IS_EXTRA && (!table_is_text(table) || units == UNITS_PERCENT))
		return;
	if (column.flags & table->unmet)
		column.cure = column.flags & NEEDS_RANKS ? "'mpirun kelvin -r DIR -- PROGRAM'"
							 : "'-knob enable-call-counts=true'";
	else if (metric && metric->cure)
		column.cure = metric->cure;
	bool is_brief = metric && metric->role == METRIC_IS_SUM && table_is_text(table);
	column.name = spell_name(table, column.name ?: column.header, metric ? metric->name : NULL);
	scoped_free char *marked = metric && metric->is_estimated && table_is_text(table)
					   ? xasprintf("%s (est.)", metric->name)
					   : NULL;
	column.header = spell_name(table, column.header,
				   marked     ? marked
				   : is_brief ? metric->brief
				   : metric   ? metric->name
					      : NULL);
	vec_push(&table->columns, column);
}

// A space takes quotes, so people type "wait_time" for "Wait Time".
static char column_fold(char letter)
{
	return letter == ' ' ? '-' : name_fold(letter);
}

bool column_name_contains(const char *name, const char *part)
{
	for (; *name; name++) {
		size_t same = 0;
		while (part[same] && column_fold(name[same]) == column_fold(part[same]))
			same++;
		if (!part[same])
			return true;
	}
	return false;
}

static struct error *refuse_column(const struct table *table, const char *typed)
{
	scoped_free char *parts = xstrdup(typed);
	for (char *rest = parts, *part; (part = strsep(&rest, ":"));)
		TRY(refuse_lacking("column", part, lacking_columns, COUNT_OF(lacking_columns)));
	scoped_vec VEC(const char *) names = {0};
	vec_for_each(column, &table->columns) {
		if (!(column->flags & IS_EXTRA))
			vec_push(&names, column->name);
	}
	return error_unknown_name("column", typed, names.items, names.count);
}

// "CPU Time:Over" is a column of its own, though "CPU Time:Overhead Time" contains it.
static bool column_matches(const struct column *column, const char *typed)
{
	const char *colon = strrchr(typed, ':');
	bool means_over = names_equal(colon ? colon + 1 : typed, "Over");
	return column_name_contains(column->name, typed) &&
	       !(means_over && column_name_contains(column->name, "Overhead"));
}

static struct error *show_matching(struct table *table, const char *typed)
{
	bool found = false;
	vec_for_each(column, &table->columns) {
		if (column_matches(column, typed))
			found = column->is_shown = true;
	}
	return found ? NULL : refuse_column(table, typed);
}

static bool is_whole_name(const char *name, const char *typed)
{
	return strlen(name) == strlen(typed) && column_name_contains(name, typed);
}

// A whole name or header is preferred to the first that contains the text.
static struct error *add_sort_column(struct table *table, const char *typed)
{
	uint32_t found = NO_INDEX;
	for (uint32_t i = 0; i < table->columns.count; i++) {
		const struct column *column = &table->columns.items[i];
		if (is_whole_name(column->name, typed) || is_whole_name(column->header, typed)) {
			found = i;
			break;
		}
		if (found == NO_INDEX && column_matches(column, typed))
			found = i;
	}
	if (found == NO_INDEX)
		return refuse_column(table, typed);
	vec_push(&table->sort_columns, found);
	return NULL;
}

static struct error *check_collected(const struct table *table, const char *typed)
{
	const char *cure = NULL;
	vec_for_each(column, &table->columns) {
		if (column_matches(column, typed) && !(cure = column->cure))
			return NULL;
	}
	return cure ? error_with_hint(error_usage("this result has no column '%s'", typed),
				      "collect with %s", cure)
		    : NULL;
}

struct error *table_choose_columns(struct table *table)
{
	const struct table_style *style = table->style;
	unsigned by_default = table_is_text(table) ? IN_TEXT : IN_DATA;
	vec_for_each(column, &table->columns)
		column->is_shown =
			column->flags & (IS_KEY | (style->column_count ? 0 : by_default));
	for (size_t i = 0; i < style->column_count; i++)
		TRY(show_matching(table, style->columns[i]));
	for (size_t i = 0; i < style->sort_key_count; i++)
		TRY(add_sort_column(table, style->sort_keys[i].column));
	for (size_t i = 0; i < typed_column_count(style); i++)
		TRY(check_collected(table, typed_column(style, i)));
	vec_for_each(column, &table->columns)
		column->is_shown &= !column->cure;
	return NULL;
}

bool table_uses(const struct table *table, enum column_source source)
{
	vec_for_each(index, &table->sort_columns) {
		if (table->columns.items[*index].source == source)
			return true;
	}
	vec_for_each(column, &table->columns) {
		if (column->is_shown && column->source == source)
			return true;
	}
	return false;
}

static const struct amounts *amounts_of(const struct row *row, enum column_source source)
{
	return source == FROM_TOTAL ? &row->costs.total : &row->costs.self;
}

static struct value cell_in_own_unit(const struct table *table, const struct column *column,
				     const struct row *row)
{
	if (column->source == FROM_CELL)
		return row->cells[column->index];
	if (column->source == FROM_EXTRA)
		return row->extra_cells[column->index];
	if (column->source == FROM_ATTRIBUTE) {
		if (row->blank & ATTRIBUTE_BIT(column->index))
			return (struct value){0};
		return attribute_value(column->index, column->label, row->view, &row->point);
	}
	if (column->source == FROM_FUNCTION)
		return column->of(table, row);
	const struct metric *metric = column->metric;
	uint64_t amount = terms_amount(metric->terms, amounts_of(row, column->source));
	if (!(column->flags & IS_SHARE))
		return value_in(metric_unit(metric), amount);
	return percent_value(
		amount, terms_amount(metric->role >= METRIC_IS_PART ? LEAD_TERMS : metric->terms,
				     &table->whole));
}

static double number_of(struct value value)
{
	return value.type == VALUE_IS_COUNT ? (double)value.whole : value.real;
}

void table_sum_columns(struct table *table, const struct rows *rows)
{
	vec_for_each(column, &table->columns) {
		if (column->flags & IS_DIFFERENCE)
			column->sum = column[-2].sum;
		if (table->style->units != UNITS_PERCENT || !(column->flags & ADDS_UP))
			continue;
		vec_for_each(row, &rows->list)
			column->sum += number_of(cell_in_own_unit(table, column, row));
	}
}

struct value table_cell(const struct table *table, const struct column *column,
			const struct row *row)
{
	struct value value = cell_in_own_unit(table, column, row);
	if (table->style->units != UNITS_PERCENT || !(column->flags & (ADDS_UP | IS_DIFFERENCE)))
		return value;
	if (!column->sum || value.type == VALUE_IS_UNKNOWN)
		return (struct value){0};
	return (struct value){VALUE_IS_PERCENT, .real = 100 * number_of(value) / column->sum};
}

int table_compare(const struct table *table, const struct row *a, const struct row *b,
		  enum column_source heat)
{
	for (size_t i = 0; i < table->sort_columns.count; i++) {
		const struct column *column = &table->columns.items[table->sort_columns.items[i]];
		int order = value_compare(cell_in_own_unit(table, column, a),
					  cell_in_own_unit(table, column, b));
		if (order)
			return table->style->sort_keys[i].descending ? -order : order;
	}
	struct terms terms = table->heat.added ? table->heat : LEAD_TERMS;
	uint64_t heat_a = terms_amount(terms, amounts_of(a, heat));
	uint64_t heat_b = terms_amount(terms, amounts_of(b, heat));
	if (heat_a != heat_b)
		return COMPARE(heat_b, heat_a);
	return COMPARE(major_weight(&b->costs.total), major_weight(&a->costs.total))
		       ?: COMPARE(a->id, b->id);
}

struct ordering {
	const struct table *table;
	enum column_source heat;
};

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ordering *ordering = context;
	return table_compare(ordering->table, left, right, ordering->heat);
}

void table_sort(const struct table *table, struct rows *rows, enum column_source heat)
{
	if (rows->list.count > 1)
		qsort_r(rows->list.items, rows->list.count, sizeof(struct row), compare_rows,
			&(struct ordering){table, heat});
}

void table_begin(struct table *table)
{
	table->rows_written = table->pending.size = 0;
	if (table->style->format->begin)
		table->style->format->begin(table);
}

void table_write(struct table *table, const struct row *row)
{
	table->style->format->write_row(table, row);
	table->rows_written++;
}

void table_end(struct table *table)
{
	if (table->style->format->end)
		table->style->format->end(table);
}

void table_write_all(struct table *table, const struct rows *rows, size_t limit)
{
	table_begin(table);
	for (size_t i = 0; i < MIN(rows->list.count, limit); i++)
		table_write(table, &rows->list.items[i]);
	table_end(table);
}
