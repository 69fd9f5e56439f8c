// The collector's end of the channel to the libraries in its targets: it admits them, reads their
// records, and passes both on to their services.
#pragma once

#include "collect/link/alarm.h"
#include "collect/link/channel_server.h"
#include "collect/link/obstacles.h"

// A process with at least one peer.
struct linked_process;

// Zero is one that offers nothing. It must not move.
struct links {
	struct link_context context;
	struct channel_server server;
	struct obstacles obstacles;
	struct alarm alarm;
	int board_fd;
	struct {
		void *state; // NULL unless it is open
		uint32_t options;
		size_t peers;
		uint64_t dropped;
	} services[COLLECTED_ANALYSES];
	VEC(struct linked_process *) processes;
	char *program;
	struct buffer scratch;
	bool is_behind; // records were left for the next drain
};

// Offers the libraries of the analyses that are on.
void links_init(struct links *links, const struct link_plan *plan,
		const bool analyses[COLLECTED_ANALYSES], bool samples_by_signal);
// Before a program is forked: listens, and adds what its environment needs. `program` is the path
// of its file, or NULL.
struct error *links_offer(struct links *links, const char *program, const struct listener *listener,
			  struct strings *environment);
// Before it runs. Each service is given the state of its analysis.
void links_begin(struct links *links, struct sampler *sampler,
		 void *const states[COLLECTED_ANALYSES]);
// Reads what is left and closes the services, while the sampler's processes still exist.
void links_end(struct links *links);
void links_deinit(struct links *links);

void links_add_fds(const struct links *links, struct poll_set *set);
// A drain of the sampler goes between these two, so that it has reported every process and thread
// that they meet. With `reads_all`, even the longest backlog of records is read.
void links_before_drain(struct links *links);
void links_after_drain(struct links *links, bool reads_all);
// Has the services write what they hold.
void links_flush(struct links *links);

// Whether a target may resume the collection at any moment.
bool links_may_resume(const struct links *links);
// Whether each that may can safely make the system calls that ring the alarm.
bool links_can_ring(const struct links *links);
// Tells the targets and the services since when the sampler is off; or with 0, that it is on.
void links_set_off_since(struct links *links, int64_t time_ns);
// Tells the targets of the collector's own pause or resume.
void links_set_paused(struct links *links, bool paused, int64_t time_ns);
