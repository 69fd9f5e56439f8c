// Frames between Kelvin and its agent, over ssh's standard input and output. Nothing here blocks.
// Both ends come from one build, since Kelvin copies the agent for each collection.
#pragma once

#include "base/byte_queue.h"
#include "base/clock.h"
#include "collect/sampler/sampler.h"

#define WIRE_HEARTBEAT_NS (500 * NS_PER_MS)
#define WIRE_DEFAULT_PATIENCE_NS (60 * NS_PER_SECOND)

// How much of the trace may wait in the agent.
#define WIRE_BUFFER_VARIABLE "KELVIN_LINK_BUFFER"
enum { WIRE_DEFAULT_BUFFER_MB = 32 };

// The agent's exit code when the program outlives it, and so may still need its folder.
#define AGENT_KEEPS_FOLDER 75

enum wire_type {
	WIRE_ALIVE,
	// Of the standard stream whose descriptor is `detail`:
	WIRE_DATA,    // empty at its end
	WIRE_TAKEN,   // `number` more bytes have been written out
	WIRE_REFUSED, // nobody reads it any more

	// To the agent:
	WIRE_LIBRARY, // the contents of that of the service `detail`
	// As in collect/remote/plan_codec.h. `number` is the patience in nanoseconds, and `detail`
	// the buffer in MB.
	WIRE_PLAN,
	WIRE_COMMAND,	// `detail` is the verb, `number` the caller, the text a label
	WIRE_INTERRUPT, // Ctrl-C
	WIRE_STORED,	// the compressed trace has `number` bytes
	WIRE_FETCH,	// the module whose id is `number`

	// From the agent:
	WIRE_HELLO,   // the text is its version
	WIRE_MESSAGE, // `detail` is the level
	WIRE_FAILURE, // a message and a hint; `detail` marks a usage error, `number` is the errnum
	WIRE_STARTED,
	WIRE_TRACE,    // the next bytes of a trace with plain blocks
	WIRE_ANSWER,   // to the caller `number`; `detail` says whether it was done
	WIRE_FILE,     // the next bytes of the module `number`
	WIRE_FILE_END, // it may have been cut short
	WIRE_ENDED,    // `detail` is the session's ending, `number` the program's status
};

// The detail of a WIRE_TRACE that begins a ring buffer's segment, after blocks that were dropped.
enum { WIRE_FOLLOWS_GAP = 1 };

struct wire_frame {
	uint16_t type, detail;
	uint64_t number;
	struct bytes payload;
};

struct wire {
	int in, out;
	struct byte_queue inbox, outbox;
	int64_t spoke_ns, listened_ns;
	int64_t silence_ns; // for how long it has listened in vain
	bool is_closed;	    // nothing more will come
	bool is_garbled;    // something came that neither end sends
};

#define WIRE_INIT ((struct wire){-1, -1})
// Takes over the descriptors.
void wire_open(struct wire *wire, int in, int out);
void wire_deinit(struct wire *wire);

void wire_send(struct wire *wire, struct wire_frame frame);
// Sends a heartbeat if one is due, so call it that often. Returns false once the other end has been
// silent for too long.
bool wire_keep_alive(struct wire *wire, int64_t patience_ns);

void wire_add_fds(const struct wire *wire, struct poll_set *set);
// Writes and reads what it can. The payloads of earlier frames are gone afterwards.
void wire_transfer(struct wire *wire);
bool wire_next(struct wire *wire, struct wire_frame *frame);

// A text as a payload, with its NUL.
struct bytes wire_text(const char *text);
// The text that a payload starts with.
const char *wire_text_of(const struct wire_frame *frame);
