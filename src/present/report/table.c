#include "present/report/table.h"

#include "base/cleanup.h"
#include "base/lack.h"
#include "base/macros.h"
#include "base/text.h"
#include "present/report/advice.h"
#include "store/result/events.h"

#define NO_EVENTS                                                                                  \
	"such column in this report", "'-report hw-events' has those of a result with events"

// Each name is the part that gives away a column of VTune's.
static const struct lack lacking_columns[] = {
	{"Hardware Event Count", NO_EVENTS},
	{"Instructions Retired", NO_EVENTS},
	{"CPI Rate", NO_EVENTS},
	{"Vectorization", "loops in this report", "add '-loop-mode loop-and-function'"},
};

void rows_deinit(struct rows *rows)
{
	vec_deinit(&rows->list);
}

void table_deinit(struct table *table)
{
	vec_deinit(&table->columns);
	vec_deinit(&table->sort_columns);
	intern_pool_deinit(&table->names);
	buffer_deinit(&table->pending);
}

static const char *rename_for_event(struct table *table, const char *name, const char *prefix)
{
	const char *time = name ? strstr(name, "CPU Time") : NULL;
	if (!time)
		return name;
	scoped_free char *renamed = xasprintf("%.*s%s%s%s", (int)(time - name), name, prefix,
					      table->style->event, time + strlen("CPU Time"));
	return intern_string(&table->names, renamed);
}

void table_add_column(struct table *table, struct column column)
{
	enum units units = table->style->units;
	bool is_metric = column.source == FROM_SELF || column.source == FROM_TOTAL;
	if (is_metric && units == UNITS_PERCENT)
		column.flags |= IS_SHARE;
	else if (units == UNITS_VALUES && !(column.flags & IS_EXTRA))
		column.flags &= ~IS_SHARE;
	if (table->style->event) {
		if (column.source == FROM_CALLS || (is_metric && column.index != METRIC_CPU))
			return;
		column.name =
			rename_for_event(table, column.name ?: column.header, EVENT_COUNT_PREFIX);
		column.header = rename_for_event(table, column.header,
						 table_is_text(table) ? "" : EVENT_COUNT_PREFIX);
	}
	if (column.flags & IS_EXTRA && (!table_is_text(table) || units == UNITS_PERCENT))
		return;
	column.name = intern_string(&table->names, column.name ?: column.header);
	column.header = intern_string(&table->names, column.header);
	vec_push(&table->columns, column);
}

// A space takes quotes, so people type "wait_time" for "Wait Time".
static char column_fold(char letter)
{
	return letter == ' ' ? '-' : name_fold(letter);
}

static bool name_contains(const char *name, const char *part)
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

bool column_is_of_event(const char *typed)
{
	return name_contains(typed, "Hardware Event");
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
	return name_contains(column->name, typed) &&
	       !(means_over && name_contains(column->name, "Overhead"));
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
	return strlen(name) == strlen(typed) && name_contains(name, typed);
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
	return NULL;
}

static struct error *refuse_uncollected(const char *typed, unsigned need)
{
	return error_with_hint(
		error_usage("this result has no column '%s'", typed), "collect with %s",
		need & NEEDS_RANKS ? "'mpirun kelvin -r DIR -- PROGRAM'"
		: need & NEEDS_SWITCHES
			? "'-collect hotspots': an import does not say how many threads ran"
		: need & NEEDS_WAITS ? "'-collect threading'"
				     : "'-knob enable-call-counts=true'");
}

static struct error *check_collected(const struct table *table, const char *typed, unsigned unmet)
{
	unsigned need = 0;
	vec_for_each(column, &table->columns) {
		if (!column_matches(column, typed))
			continue;
		if (!(column->flags & unmet))
			return NULL;
		need = column->flags;
	}
	return need ? refuse_uncollected(typed, need) : NULL;
}

unsigned unmet_needs(const struct profile *profile)
{
	return (profile_info(profile, INFO_RECORDS_WAITS) ? 0 : NEEDS_WAITS) |
	       (profile_info(profile, INFO_COUNTS_CALLS) ? 0 : NEEDS_COUNTS) |
	       (profile->ranks.count ? 0 : NEEDS_RANKS) |
	       (was_imported(profile) ? NEEDS_SWITCHES : 0);
}

struct error *table_fit_result(struct table *table, const struct profile *profile)
{
	const struct table_style *style = table->style;
	unsigned unmet = unmet_needs(profile);
	for (size_t i = 0; i < style->column_count; i++)
		TRY(check_collected(table, style->columns[i], unmet));
	for (size_t i = 0; i < style->sort_key_count; i++)
		TRY(check_collected(table, style->sort_keys[i].column, unmet));
	vec_for_each(column, &table->columns) {
		column->is_shown |= column->flags & IN_TEXT_WITH_WAITS && !(unmet & NEEDS_WAITS) &&
				    table_is_text(table) && !style->column_count;
		column->is_shown &= !(column->flags & unmet);
	}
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

// Six decimals of a second could not tell most of them apart.
static struct value time_per_call(const struct table *table, const struct row *row)
{
	const struct calls *calls = calls_at(row->view, &row->point);
	if (!calls || calls->why_not || !calls->count || calls->shows_inlined_copies ||
	    !cpu_ns(&row->costs.self))
		return (struct value){0};
	double ns = (double)cpu_ns(&row->costs.self) / (double)calls->count;
	return table_is_text(table) ? length_value(ns) : ratio_value(ns);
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
		return attributes[column->index].of(row->view, &row->point);
	}
	if (column->source == FROM_CALLS)
		return time_per_call(table, row);
	const struct metric *metric = &metrics[column->index];
	uint64_t amount = metric_amount(column->index, amounts_of(row, column->source));
	if (column->flags & IS_SHARE)
		return percent_value(
			amount,
			metric_amount(metric->is_part ? METRIC_CPU : column->index, &table->whole));
	return metric->is_count || table->style->event ? count_value(amount)
						       : ns_value((double)amount);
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
	uint64_t (*heat_of)(const struct amounts *) = table->heat ?: cpu_ns;
	return COMPARE(heat_of(amounts_of(b, heat)), heat_of(amounts_of(a, heat)))
		       ?: COMPARE(spent_ns(&b->costs.total), spent_ns(&a->costs.total))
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

void table_sort(const struct table *table, struct row *rows, size_t count, enum column_source heat)
{
	if (count > 1)
		qsort_r(rows, count, sizeof(*rows), compare_rows, &(struct ordering){table, heat});
}

void table_begin(struct table *table, FILE *out, struct amounts whole)
{
	table->out = out;
	table->whole = whole;
	table->rows_written = 0;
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
