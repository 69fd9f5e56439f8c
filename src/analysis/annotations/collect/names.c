#include "analysis/annotations/collect/names.h"

#include "analysis/annotations/announcements.h"
#include "base/cleanup.h"

enum { MOST_NAME_BYTES = 256 << 20 };

void names_deinit(struct names *names)
{
	vec_deinit(&names->speakers);
	intern_pool_deinit(&names->texts);
	vec_deinit(&names->ids);
	map_deinit(&names->unwritten);
}

struct speaker *names_join(struct names *names, uint32_t process)
{
	vec_push(&names->speakers, xcalloc(1, sizeof(struct speaker)));
	vec_last(&names->speakers)->process = process;
	return vec_last(&names->speakers);
}

void names_leave(struct names *names, struct speaker *speaker)
{
	size_t index = names->speakers.count - 1;
	while (names->speakers.items[index] != speaker)
		index--;
	names->speakers.items[index] = names->speakers.items[--names->speakers.count];
	vec_deinit(&speaker->ids);
	free(speaker);
}

// A new text gets the id that is given, or else the next.
static uint32_t intern_name(struct names *names, const char *text, uint32_t id)
{
	uint32_t number = intern_bytes(&names->texts, text, strlen(text));
	if (number == names->ids.count) {
		id = id ?: trace_next_id(names->trace, TRACE_NAME, &names->last_id);
		vec_push(&names->ids, id);
		map_put(&names->unwritten, id, number);
		names->bytes += sizeof(struct interned) + strlen(text);
	}
	return names->ids.items[number];
}

uint32_t names_define(struct names *names, const char *text)
{
	return intern_name(names, names->bytes > MOST_NAME_BYTES ? ANNOUNCED_TOO_MANY : text, 0);
}

void names_write(struct names *names, uint32_t id)
{
	uint32_t number = map_get(&names->unwritten, id);
	if (number == MAP_NONE)
		return;
	map_remove(&names->unwritten, id);
	const char *text = names->texts.entries.items[number].bytes;
	trace_write(names->trace, &(struct trace_record){TRACE_NAME, .name = {id, text}});
}

void names_forget(struct names *names)
{
	scoped(map) struct map held = {0};
	vec_for_each(speaker, &names->speakers) {
		vec_for_each(id, &(*speaker)->ids)
			map_put(&held, *id, 0);
	}
	scoped(names) struct names old = *names;
	*names = (struct names){old.trace, .last_id = old.last_id};
	vec_for_each(speaker, &old.speakers)
		vec_push(&names->speakers, *speaker);
	for (size_t i = 0; i < old.ids.count; i++) {
		if (map_get(&held, old.ids.items[i]) == MAP_NONE)
			continue;
		intern_name(names, old.texts.entries.items[i].bytes, old.ids.items[i]);
		trace_keep(names->trace, TRACE_NAME, old.ids.items[i]);
	}
}
