#include "store/result/samples.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "store/result/column.h"
#include "store/result/plain_samples.h"

#include <assert.h>

void sample_chunk_deinit(struct sample_chunk *chunk)
{
	for (size_t column = 0; column < SAMPLE_COLUMNS; column++)
		buffer_deinit(&chunk->columns[column]);
}

void sample_table_deinit(struct sample_table *table)
{
	vec_for_each(chunk, &table->chunks)
		sample_chunk_deinit(chunk);
	vec_deinit(&table->chunks);
	sample_chunk_deinit(&table->open);
	held_samples_free(take_pointer(&table->held));
}

void samples_finish(struct sample_table *table)
{
	struct sample_chunk *open = &table->open;
	if (!open->rows)
		return;
	struct sample_chunk packed = {open->first_ns, open->last_ns, open->rows};
	for (size_t column = 0; column < SAMPLE_COLUMNS; column++) {
		pack_column(&open->columns[column], &packed.columns[column]);
		buffer_deinit(&open->columns[column]);
	}
	open->rows = 0;
	vec_push(&table->chunks, packed);
}

void samples_append(struct sample_table *table, struct sample sample)
{
	struct sample_chunk *open = &table->open;
	assert(sample.kind < SAMPLE_KINDS);
	uint64_t time_ns = MAX(sample.time_ns, open->last_ns);
	if (!open->rows)
		open->first_ns = open->last_ns = time_ns;
	const uint64_t values[SAMPLE_COLUMNS] = {
		[COLUMN_TIME] = time_ns - open->last_ns,
		[COLUMN_WEIGHT] = sample.weight,
		[COLUMN_STACK] = sample.stack,
		[COLUMN_THREAD] = sample.thread,
		[COLUMN_CPU] = sample.cpu,
		[COLUMN_KIND] = sample.kind,
		[COLUMN_CONCURRENCY] = sample.concurrency,
		[COLUMN_TASK] = sample.task,
		[COLUMN_FRAME] = sample.frame,
		[COLUMN_REGION] = sample.region,
		[COLUMN_LABEL] = sample.labels[0],
		[COLUMN_LABEL + 1] = sample.labels[1],
		[COLUMN_STREAM] = sample.stream,
	};
	for (size_t column = 0; column < SAMPLE_COLUMNS; column++) {
		// Most columns hold only zeros, which are not written until something else comes.
		struct buffer *plain = &open->columns[column];
		if (!plain->size && !values[column])
			continue;
		if (!plain->size && open->rows) {
			memset(buffer_reserve(plain, open->rows), 0, open->rows);
			plain->size = open->rows;
		}
		buffer_uleb(plain, values[column]);
	}
	open->last_ns = time_ns;
	if (++open->rows == SAMPLE_CHUNK_ROWS)
		samples_finish(table);
}

struct sample sample_at(const struct sample_rows *rows, size_t row)
{
	return (struct sample){
		rows->columns[COLUMN_TIME][row],
		rows->columns[COLUMN_WEIGHT][row],
		(uint32_t)rows->columns[COLUMN_STACK][row],
		(uint32_t)rows->columns[COLUMN_THREAD][row],
		(uint32_t)rows->columns[COLUMN_CPU][row],
		(uint32_t)rows->columns[COLUMN_KIND][row],
		(uint32_t)rows->columns[COLUMN_CONCURRENCY][row],
		(uint32_t)rows->columns[COLUMN_TASK][row],
		(uint32_t)rows->columns[COLUMN_FRAME][row],
		(uint32_t)rows->columns[COLUMN_REGION][row],
		{(uint32_t)rows->columns[COLUMN_LABEL][row],
		 (uint32_t)rows->columns[COLUMN_LABEL + 1][row]},
		(uint32_t)rows->columns[COLUMN_STREAM][row],
	};
}

// Times are stored as steps, so they are not zeros even where their column is empty.
unsigned stored_columns(const struct sample_chunk *chunk)
{
	unsigned stored = 1U << COLUMN_TIME;
	for (size_t column = 0; column < SAMPLE_COLUMNS; column++)
		stored |= (unsigned)(chunk->columns[column].size > 0) << column;
	return stored;
}

// Turns differences into times. False unless they end at the chunk's last.
static bool sum_times(const struct sample_chunk *chunk, uint64_t *times)
{
	uint64_t time_ns = chunk->first_ns;
	for (size_t row = 0; row < chunk->rows; row++) {
		if (__builtin_add_overflow(time_ns, times[row], &time_ns))
			return false;
		times[row] = time_ns;
	}
	return time_ns == chunk->last_ns;
}

struct error *profile_decode_samples(const struct profile *profile,
				     const struct sample_chunk *chunk, unsigned wanted,
				     struct sample_rows *rows)
{
	const uint64_t highest[SAMPLE_COLUMNS] = {
		[COLUMN_TIME] = UINT64_MAX,
		[COLUMN_WEIGHT] = UINT64_MAX,
		[COLUMN_STACK] = profile->stacks.count - 1,
		[COLUMN_THREAD] = profile->threads.count - 1,
		[COLUMN_CPU] = UINT32_MAX,
		[COLUMN_KIND] = SAMPLE_KINDS - 1,
		[COLUMN_CONCURRENCY] = UINT32_MAX,
		[COLUMN_TASK] = profile->span_names.count - 1,
		[COLUMN_FRAME] = profile->spans.count,
		[COLUMN_REGION] = profile->span_names.count - 1,
		[COLUMN_LABEL] = profile->label_values.count - 1,
		[COLUMN_LABEL + 1] = profile->label_values.count - 1,
		[COLUMN_STREAM] = profile->streams.count - 1,
	};
	bool intact = chunk->rows <= SAMPLE_CHUNK_ROWS && profile->threads.count;
	for (size_t column = 0; intact && column < SAMPLE_COLUMNS; column++) {
		if (wanted & 1U << column)
			intact = unpack_column(&chunk->columns[column], chunk->rows,
					       highest[column], rows->columns[column]);
	}
	if (intact && wanted & 1U << COLUMN_TIME)
		intact = sum_times(chunk, rows->columns[COLUMN_TIME]);
	rows->count = intact ? chunk->rows : 0;
	return intact ? NULL : error_damaged_result("samples");
}

struct error *samples_map_column(const struct profile *profile, struct sample_table *table,
				 enum sample_column column,
				 uint64_t (*map)(void *context, uint64_t value), void *context)
{
	assert(column != COLUMN_TIME);
	scoped_free struct sample_rows *rows = xmalloc(sizeof(*rows));
	vec_for_each(chunk, &table->chunks) {
		TRY(profile_decode_samples(profile, chunk, 1U << column, rows));
		scoped(buffer) struct buffer plain = {0};
		for (size_t row = 0; row < rows->count; row++)
			buffer_uleb(&plain, map(context, rows->columns[column][row]));
		pack_column(&plain, &chunk->columns[column]);
	}
	return NULL;
}
