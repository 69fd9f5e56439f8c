// What the collector does for one kind of library in the targets.
#pragma once

#include "collect/analysis.h"
#include "collect/sampler/sampler.h"
#include "target/shm/board.h"
#include "target/shm/channel.h"

// What the command line asks of the libraries.
struct link_plan {
	bool withholds[COLLECTED_ANALYSES]; // the analysis is to do without its library
	bool records_tasks;
	bool expects_itt; // the user asked for tasks in so many words
	const char *const *counted_modules;
	size_t counted_module_count;
};

struct obstacles;

// It lasts until the service is closed.
struct link_context {
	struct link_plan plan;
	bool offers[COLLECTED_ANALYSES]; // whether the program is given its library
	struct obstacles *obstacles;
	const struct sampling_plan *sampling;
	struct sampler *sampler;
	struct recorder *recorder;
	struct board *board;
	int64_t origin_ns; // the board's, which a target may overwrite
	// The latest pause or resume that the trace holds, whoever made it.
	bool is_paused;
	int64_t changed_ns;
	int64_t paused_since_ns; // a second pause does not move it
	// 0 while the sampler is on. Otherwise the collection has been paused since then, up to
	// every record that is delivered.
	int64_t off_since_ns;
	bool wants_detach; // a service sets it to end the collection
};

static inline void link_note_change(struct link_context *context, bool paused, int64_t time_ns)
{
	pause_log_add(&context->recorder->pauses, (struct pause_change){time_ns, paused});
	if (time_ns < context->changed_ns)
		return;
	if (paused && !context->is_paused)
		context->paused_since_ns = time_ns;
	context->is_paused = paused;
	context->changed_ns = time_ns;
}

// For a time in a record that is being delivered.
static inline bool link_is_off_since(const struct link_context *context, int64_t time_ns)
{
	return context->off_since_ns && context->off_since_ns <= time_ns;
}

// A thread that has called the collector.
struct link_asker {
	pid_t tid; // 0 unless an analysis needs switches
	int64_t asked_ns;
};

// Call it before the answer is sent, after which the program may wait for anything.
static inline void link_note_answer(struct link_context *context, struct link_asker asker)
{
	struct tasks *tasks = &context->recorder->tasks;
	struct live_thread *thread = asker.tid ? tasks_thread(tasks, asker.tid) : NULL;
	if (thread)
		NOTIFY(tasks, answered, thread, asker.asked_ns);
}

// One library that sends records, in one program image.
struct link_peer {
	struct live_process *process;
	void *data; // the service's own
};

struct link_record {
	uint32_t thread; // its id in the trace; it may have ended
	pid_t tid;
	uint16_t type;
	struct bytes payload; // a private copy, aligned to 8, whose size and contents are untrusted
};

// Only `open` is required. The rest get the state that `open` returned.
struct link_service {
	// Before the program starts. `analysis` is the state of the library's analysis, if that
	// has any. `options` goes to each library that connects.
	void *(*open)(struct link_context *context, void *analysis, uint32_t *options);
	// When the collection ends, after every peer has left.
	void (*close)(void *state);

	// A dialogue or a notice; the sampler has reported all that the process did before it.
	// `socket` does not block, and is the service's to close. Only a notice can come without a
	// process: its sender has ended since, or is a stranger.
	void (*call)(void *state, struct live_process *process, pid_t pid, struct link_asker asker,
		     int socket);

	// A library that sends records has connected.
	void (*join)(void *state, struct link_peer *peer);
	// Returns false for a record that makes no sense, which is then counted as damage.
	bool (*record)(void *state, struct link_peer *peer, const struct link_record *record);
	// The running total of records that the service's libraries had no room for.
	void (*dropped)(void *state, uint64_t total);
	// After the peer's last record: at its exit or exec, or the end of the collection. The
	// process still has its mappings and its last thread.
	void (*leave)(void *state, struct link_peer *peer);
	// At the same moments, after `leave`, for every process, whether it connected or not.
	void (*process_ending)(void *state, struct live_process *process);
	// A process of a launch has mapped a file other than its program.
	void (*mapped)(void *state, const struct live_process *process, const char *path);

	// Adds descriptors that call for `work`, which follows every drain of the sampler.
	void (*add_fds)(void *state, struct poll_set *set);
	void (*work)(void *state);
	// Before the trace is flushed: at each pause, resume and mark, and twice a second while
	// the sampler is on.
	void (*flush)(void *state);
	// As an observer's.
	void (*keep)(void *state, const struct sweep *sweep);
};
