#include "query/origins.h"

#include "base/cleanup.h"
#include "base/macros.h"

enum { MOST_DIGIT_STRINGS = 1 << 22, USUAL_CPUS = 1024 };

unsigned origin_columns(const struct query *query)
{
	unsigned columns = 0;
	for (size_t i = 0; i < query->grouping.count; i++)
		columns |= query->grouping.by[i]->columns;
	vec_for_each(filter, &query->filters.list)
		columns |= filter->dimension->columns;
	return columns;
}

// It stops counting past the limit.
static uint64_t count_strings(const struct origins *origins, unsigned columns)
{
	uint64_t strings = 1;
	for (; columns && strings <= MOST_DIGIT_STRINGS; columns &= columns - 1)
		strings *= origins->radix[__builtin_ctz(columns)];
	return strings;
}

void origins_init(struct origins *origins, const struct query *query, struct view *view)
{
	const struct profile *profile = view->profile;
	// A digit is 1 + the value, so that NO_INDEX is 0. The time stands for its mark.
	*origins = (struct origins){query, view, grouping_part(&query->grouping, false),
				    .radix = {
					    [COLUMN_TIME] = 1 + profile->intervals.count,
					    [COLUMN_THREAD] = 1 + profile->threads.count,
					    [COLUMN_CPU] = 1 + USUAL_CPUS,
					    [COLUMN_KIND] = 1 + SAMPLE_KINDS,
					    [COLUMN_TASK] = 1 + profile->span_names.count,
					    [COLUMN_FRAME] = 2 + profile->spans.count,
					    [COLUMN_REGION] = 1 + profile->span_names.count,
				    }};
	for (size_t i = 0; i < LABELS_OF_SAMPLE; i++)
		origins->radix[COLUMN_LABEL + i] =
			1 + (i < profile->labels.count ? profile->label_values.count : 1);
	origins->columns = origin_columns(query);
	if (count_strings(origins, origins->columns | query->kept_columns) <= MOST_DIGIT_STRINGS)
		origins->columns |= query->kept_columns;
	uint64_t strings = count_strings(origins, origins->columns);
	if (strings <= MOST_DIGIT_STRINGS)
		origins->by_digits = xcalloc(strings, sizeof(*origins->by_digits));
}

void origins_deinit(struct origins *origins)
{
	vec_deinit(&origins->list);
	intern_pool_deinit(&origins->numbers);
	intern_pool_deinit(&origins->contexts);
	free(origins->by_digits);
}

uint32_t mark_at(const struct profile *profile, size_t *next_interval, uint64_t time_ns)
{
	for (; *next_interval < profile->intervals.count; ++*next_interval) {
		const struct interval *next = &profile->intervals.items[*next_interval];
		if (next->type == INTERVAL_MARK && time_ns < next->end_ns)
			return time_ns >= next->begin_ns ? (uint32_t)*next_interval : NO_INDEX;
	}
	return NO_INDEX;
}

uint32_t origins_find(struct origins *origins, struct origin origin)
{
	unsigned columns = origins->columns;
	if (!(columns & LABEL_COLUMNS))
		memset(origin.labels, 0, sizeof(origin.labels));
	origin.thread = columns & 1U << COLUMN_THREAD ? origin.thread : 0;
	origin.cpu = columns & 1U << COLUMN_CPU ? origin.cpu : 0;
	origin.kind = columns & 1U << COLUMN_KIND ? origin.kind : 0;
	origin.mark = columns & 1U << COLUMN_TIME ? origin.mark : NO_INDEX;
	origin.task = columns & 1U << COLUMN_TASK ? origin.task : 0;
	origin.frame = columns & 1U << COLUMN_FRAME ? origin.frame : 0;
	origin.region = columns & 1U << COLUMN_REGION ? origin.region : 0;
	uint32_t number = intern_bytes(&origins->numbers, &origin, sizeof(origin));
	if (number == origins->list.count) {
		struct point point = {.origin = origin};
		struct known_origin known = {origin, NO_INDEX};
		if (filters_pass(&origins->query->filters, ALL_COLUMNS, origins->view, &point))
			known.context = grouping_number(&origins->grouping, false, origins->view,
							&point, &origins->contexts);
		vec_push(&origins->list, known);
	}
	return origins->list.items[number].context == NO_INDEX ? NO_INDEX : number;
}

// The times must have been replaced by their marks.
static struct origin origin_of_row(uint64_t values[SAMPLE_COLUMNS][BATCH_ROWS], size_t row)
{
	struct origin origin = {
		.thread = (uint32_t)values[COLUMN_THREAD][row],
		.cpu = (uint32_t)values[COLUMN_CPU][row],
		.kind = (uint32_t)values[COLUMN_KIND][row],
		.mark = (uint32_t)values[COLUMN_TIME][row],
		.task = (uint32_t)values[COLUMN_TASK][row],
		.frame = (uint32_t)values[COLUMN_FRAME][row],
		.region = (uint32_t)values[COLUMN_REGION][row],
	};
	for (size_t i = 0; i < LABELS_OF_SAMPLE; i++)
		origin.labels[i] = (uint32_t)values[COLUMN_LABEL + i][row];
	return origin;
}

// False if a value is too high for a digit.
static bool add_digits(uint32_t *restrict strings, const uint64_t *restrict values, uint32_t radix)
{
	uint32_t too_high = 0;
	for (size_t row = 0; row < BATCH_ROWS; row++) {
		uint32_t digit = (uint32_t)values[row] + 1;
		too_high |= digit >= radix;
		strings[row] = strings[row] * radix + digit;
	}
	return !too_high;
}

void origins_number(struct origins *origins, struct batch *batch,
		    uint32_t numbers[static BATCH_ROWS])
{
	const size_t count = batch->count;
	uint32_t *by_digits = origins->by_digits;
	memset(numbers, 0, BATCH_ROWS * sizeof(*numbers));
	if (!origins->columns && origins->list.count)
		return;
	for (unsigned left = origins->columns; left; left &= left - 1) {
		enum sample_column column = (enum sample_column)__builtin_ctz(left);
		uint64_t *values = origins->values[column];
		batch_read(batch, column, values);
		for (size_t row = 0; column == COLUMN_TIME && row < count; row++)
			values[row] = mark_at(origins->view->profile, &origins->next_interval,
					      values[row]);
		if (by_digits && !add_digits(numbers, values, (uint32_t)origins->radix[column]))
			by_digits = NULL;
	}
	uint32_t least = NO_INDEX;
	for (size_t row = 0; row < count; row++) {
		uint32_t known = by_digits ? by_digits[numbers[row]] : 0;
		if (__builtin_expect(!known, false)) {
			known = origins_find(origins, origin_of_row(origins->values, row)) + 2;
			if (by_digits)
				by_digits[numbers[row]] = known;
		}
		numbers[row] = known - 2;
		least = MIN(least, known);
	}
	if (least == NO_INDEX + 2)
		batch_narrow(batch, numbers);
}

void origins_choose_contexts(const struct origins *origins, struct answer *answer)
{
	vec_resize(&answer->contexts, origins->contexts.entries.count);
	scoped_free uint64_t *heaviest = xcalloc(answer->contexts.count, sizeof(*heaviest));
	vec_for_each(known, &origins->list) {
		if (known->context != NO_INDEX && known->weight >= heaviest[known->context]) {
			heaviest[known->context] = known->weight;
			answer->contexts.items[known->context] = known->origin;
		}
	}
}
