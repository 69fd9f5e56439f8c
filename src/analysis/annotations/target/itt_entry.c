// The symbols that the ITT client, the JIT profiling client and include/kelvin.h look up.
#include "analysis/annotations/target/announce.h"
#include "analysis/annotations/target/itt_calls.h"

#include <kelvin.h>

enum { JIT_SAMPLING_ON = 1 };

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): Intel's names
RUNTIME_EXPORT void __itt_api_init(struct itt_client *client, int groups);
RUNTIME_EXPORT unsigned Initialize(void);
RUNTIME_EXPORT unsigned NotifyEvent(unsigned event, const void *data);
RUNTIME_EXPORT void kelvin_announce(int what, const char *text, double value);

// Every row is filled, or its stub would keep calling the client's initialisation.
void __itt_api_init(struct itt_client *client, int groups)
{
	bool is_open = announce_open();
	for (const struct itt_row *row = client->rows; row->name; row++) {
		void *own = is_open && row->groups & groups
				    ? itt_function_named(row->name, runtime_options())
				    : NULL;
		*row->function = own ? own : row->fallback;
	}
}

unsigned Initialize(void)
{
	return announce_open() ? JIT_SAMPLING_ON : 0;
}

unsigned NotifyEvent(unsigned event, const void *data)
{
	const struct jit_method *method = data;
	if (method && (event == JIT_METHOD_LOADED || event == JIT_METHOD_LOADED_V2 ||
		       event == JIT_METHOD_LOADED_V3))
		announce_code(method->name, method->address, method->size);
	return 1;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

static void announce_span(int what, struct name *name, double value)
{
	if (what == KELVIN_TASK_BEGIN_)
		announce_task_begin(NOW, NULL, name);
	else if (what == KELVIN_TASK_END_)
		announce_task_end(NOW);
	else if (what == KELVIN_FRAME_BEGIN_)
		announce(ANNOUNCE_FRAME_BEGIN, NOW, name, NULL, 0);
	else if (what == KELVIN_FRAME_END_)
		announce(ANNOUNCE_FRAME_END, NOW, name, NULL, 0);
	else if (what == KELVIN_MARKER_)
		announce(ANNOUNCE_MARKER, NOW, NULL, name, 0);
	else if (what == KELVIN_COUNTER_)
		counter_set(counter_of(NULL, name), NOW, value);
}

void kelvin_announce(int what, const char *text, double value)
{
	if (!runtime_generation() && !announce_open())
		return;
	if (what == KELVIN_PAUSE_)
		announce_pause();
	else if (what == KELVIN_RESUME_)
		announce_resume();
	else if (what == KELVIN_DETACH_)
		announce_detach();
	else if (what == KELVIN_THREAD_NAME_)
		announce_thread_name(text, SIZE_MAX);
	else if (runtime_options() & ANNOUNCE_TASKS)
		announce_span(what, name_of(text), value);
}
