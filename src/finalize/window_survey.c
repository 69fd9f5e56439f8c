#include "finalize/window_survey.h"

#include "base/info_keys.h"
#include "base/macros.h"
#include "base/text.h"

void survey_deinit(struct survey *s)
{
	vec_deinit(&s->threads);
	vec_deinit(&s->states);
	map_deinit(&s->thread_by_id);
	map_deinit(&s->thread_by_tid);
	map_deinit(&s->live_processes);
	intern_pool_deinit(&s->names);
}

struct surveyed_thread *survey_thread(const struct survey *s, uint32_t id)
{
	uint32_t index = map_get(&s->thread_by_id, id);
	return index == MAP_NONE ? NULL : &s->threads.items[index];
}

uint32_t survey_process_of(const void *survey, uint32_t thread)
{
	const struct surveyed_thread *known = survey_thread(survey, thread);
	return known ? known->record.process : 0;
}

static void see_thread(struct survey *s, struct trace_thread record)
{
	if (record.since_ns || survey_thread(s, record.id))
		return;
	record.name = intern_string(&s->names, record.name);
	uint32_t predecessor = record.continues ? map_get(&s->thread_by_tid, record.tid) : MAP_NONE;
	uint32_t index =
		(uint32_t)vec_push(&s->threads, (struct surveyed_thread){record, 0, predecessor});
	map_put(&s->thread_by_id, record.id, index);
	map_put(&s->thread_by_tid, record.tid, index);
}

static void see_state(struct survey *s, const struct trace_state *state)
{
	s->end_ns = MAX(s->end_ns, state->time_ns);
	if (state->change == TRACE_STARTED)
		s->started_ns = state->time_ns;
	if (state->change == TRACE_SEGMENT && !s->has_records)
		s->first_ns = state->time_ns;
	if (state->change == TRACE_SEGMENT || state->change == TRACE_ALIVE)
		vec_push(&s->states, (struct trace_state){state->time_ns, state->change});
}

struct error *survey_see(void *context, const struct trace_record *record)
{
	struct survey *s = context;
	if (record->kind == TRACE_SAMPLE)
		s->end_ns = MAX(s->end_ns, record->sample.time_ns + 1);
	else if (record->kind == TRACE_STATE)
		see_state(s, &record->state);
	else if (record->kind == TRACE_THREAD)
		see_thread(s, record->thread);
	else if (record->kind == TRACE_EXIT && survey_thread(s, record->exit.thread))
		survey_thread(s, record->exit.thread)->exit_ns = record->exit.time_ns;
	else if (record->kind == TRACE_INFO && !strcmp(record->info.key, INFO_RING_BUFFER_NS))
		parse_unsigned(record->info.value, &s->window_ns);
	else if (record->kind == TRACE_INFO && !strcmp(record->info.key, INFO_START_UNIX_NS))
		parse_unsigned(record->info.value, &s->start_unix_ns);
	s->has_records = true;
	return NULL;
}

void survey_finish(struct survey *s)
{
	uint64_t wanted_ns = s->window_ns ? s->end_ns - MIN(s->end_ns, s->window_ns) : 0;
	s->begin_ns = MAX(MAX(wanted_ns, s->first_ns), s->started_ns);
	vec_for_each(state, &s->states) {
		if (state->time_ns <= s->begin_ns)
			*(state->change == TRACE_SEGMENT ? &s->segment_ns : &s->flushed_ns) =
				state->time_ns;
	}
	vec_for_each(thread, &s->threads) {
		thread->is_gone = thread->exit_ns && thread->exit_ns <= s->begin_ns;
		thread->record.continues =
			thread->is_gone || (thread->predecessor != MAP_NONE &&
					    !s->threads.items[thread->predecessor].is_gone);
		if (!thread->is_gone)
			map_put(&s->live_processes, thread->record.process, 0);
	}
}
