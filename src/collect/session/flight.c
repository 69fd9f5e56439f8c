#include "collect/session/flight.h"

#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/record/sweep.h"
#include "collect/session/collection.h"

#include <inttypes.h>
#include <malloc.h>

// Samples and readings of stacks hold their frames for far less.
#define LEAST_FORGETTING_PERIOD_NS (2 * NS_PER_SECOND)
#define MOST_FORGETTING_PERIOD_NS (60 * NS_PER_SECOND)
// Where much has to be restated, as a JIT compiler's names, segments are longer.
#define SEGMENT_NS_PER_RECORD (100 * NS_PER_US)
// A window that ends at the last flush begins earlier than one that ends now.
#define WINDOW_MARGIN_NS (2 * NS_PER_SECOND)

enum { SEGMENTS_PER_WINDOW = 24, SEGMENTS_PER_LIMIT = 8, FORGETTINGS_PER_WINDOW = 8 };

void flight_deinit(struct flight *flight)
{
	vec_deinit(&flight->begins_ns);
}

void flight_start(struct collection *c)
{
	struct flight *f = &c->flight;
	if (!f->ring.window_ns)
		return;
	trace_writer_keep_last(c->trace, f->ring);
	trace_write_info(c->trace, INFO_RING_BUFFER_NS, "%" PRId64, f->ring.window_ns);
	f->next_segment_ns = monotonic_ns() + f->ring.window_ns / SEGMENTS_PER_WINDOW;
}

static uint64_t stored_bytes(struct collection *c)
{
	return c->flight.stored_bytes ? *c->flight.stored_bytes
				      : trace_writer_stored_bytes(c->trace);
}

static void sweep(struct collection *c)
{
	struct flight *f = &c->flight;
	c->recorder.wants_totals = true;
	int64_t now_ns = pauses_drain(c, true);
	links_flush(&c->links);
	struct sweep sweep = {now_ns, now_ns - f->ring.window_ns - WINDOW_MARGIN_NS,
			      now_ns >= f->next_forgetting_ns};
	if (sweep.forgets_frames)
		f->next_forgetting_ns =
			now_ns + CLAMP(f->ring.window_ns / FORGETTINGS_PER_WINDOW,
				       LEAST_FORGETTING_PERIOD_NS, MOST_FORGETTING_PERIOD_NS);
	recorder_sweep(&c->recorder, now_ns, &sweep);
	// The heap would otherwise stay as large as the busiest moment of all those days made it.
	if (sweep.forgets_frames)
		malloc_trim(0);
}

static void begin_segment(struct collection *c)
{
	struct flight *f = &c->flight;
	int64_t now_ns = monotonic_ns();
	// Over days the time of day is set, and goes on while the machine sleeps.
	trace_write_info(c->trace, INFO_START_UNIX_NS, "%" PRId64,
			 clock_read_ns(CLOCK_REALTIME) - (now_ns - c->started_ns));
	int64_t restating_ns =
		(int64_t)trace_begin_segment(c->trace, (uint64_t)now_ns) * SEGMENT_NS_PER_RECORD;
	f->next_segment_ns = now_ns + CLAMP(restating_ns, f->ring.window_ns / SEGMENTS_PER_WINDOW,
					    MAX(f->ring.window_ns, LEAST_FORGETTING_PERIOD_NS));
	f->stored_before_segment = stored_bytes(c);

	size_t left_behind = 0;
	vec_for_each(begin_ns, &f->begins_ns)
		left_behind += *begin_ns < now_ns - f->ring.window_ns - WINDOW_MARGIN_NS;
	vec_drop_front(&f->begins_ns, left_behind);
	vec_push(&f->begins_ns, now_ns);
	modules_begin_segment(&c->recorder.modules, left_behind);
}

void flight_work(struct collection *c, int64_t now_ns)
{
	struct flight *f = &c->flight;
	if (!f->ring.window_ns)
		return;
	bool is_due = now_ns >= f->next_segment_ns ||
		      (f->ring.most_bytes && stored_bytes(c) - f->stored_before_segment >=
						     f->ring.most_bytes / SEGMENTS_PER_LIMIT);
	if (is_due || trace_needs_sweep(c->trace))
		sweep(c);
	if (is_due)
		begin_segment(c);
}
