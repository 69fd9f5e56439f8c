// What a trace says. Collection and analysis meet only here; docs/formats.md gives the encoding.
//
// Times are CLOCK_MONOTONIC nanoseconds. Ids count up from 1 for each kind (stacks from
// RESERVED_STACKS), and a record comes after those it refers to, unless their block was damaged.
// A later record with the same id replaces the earlier one. Strings are never NULL when read.
#pragma once

#include "base/event_flags.h"
#include "base/map.h"
#include "base/reader.h"
#include "base/sample_kind.h"
#include "base/sync_type.h"
#include "store/trace/layout.h"

enum trace_kind {
	TRACE_INFO = 1,
	TRACE_STATE = 2,
	TRACE_PROCESS = 3,
	TRACE_THREAD = 4,
	TRACE_MODULE = 5,
	TRACE_SYMBOL = 6,
	TRACE_FRAME = 7,
	TRACE_STACK = 8,
	TRACE_SAMPLE = 9,
	TRACE_NAME = 10,
	TRACE_ANNOTATION = 11,
	TRACE_CALL_COUNT = 12,
	TRACE_OBJECT = 13,
	TRACE_EPISODE = 14,
	TRACE_CONCURRENCY = 15,
	TRACE_EVENT = 16,
	TRACE_EXIT = 17,
	TRACE_KINDS
};

// A fact about the collection, under a key of base/info_keys.h. The last value wins.
struct trace_info {
	const char *key, *value;
};

enum trace_change {
	TRACE_STARTED = 0,
	TRACE_PAUSED = 1, // also ends the open mark
	TRACE_RESUMED = 2,
	TRACE_MARKED = 3, // `text` is the label
	TRACE_ALIVE = 4,  // written with each flush, so that a cut trace has an elapsed time
	TRACE_ENDED = 5,  // `text` is empty, or says why the result is partial
	// It is paused but sampled, since the program may resume. All earlier time has been booked.
	TRACE_STANDING_BY = 6,
	// A ring buffer can be read from here on. The records up to the next TRACE_ALIVE restate
	// what came before, and are skipped by a reader that has seen that.
	TRACE_SEGMENT = 7,
	TRACE_CHANGES
};

struct trace_state {
	uint64_t time_ns;
	uint32_t change;
	const char *text;
};

// One program image: an exec starts a new one with the same pid.
struct trace_process {
	uint32_t id, pid;
	const char *name;
};

struct trace_thread {
	uint32_t id, process, tid;
	uint32_t continues; // nonzero if an exec carried it over from an earlier image: count it
			    // once
	const char *name;
	uint64_t since_ns; // if not 0, the record only says that it had this name from then on
};

// A thread has ended. Only a ring buffer says so, which must know who lived in its window.
struct trace_exit {
	uint64_t time_ns;
	uint32_t thread;
};

enum trace_module_type {
	TRACE_MODULE_FILE = 0,	// frames are file offsets
	TRACE_MODULE_IMAGE = 1, // the vDSO: offsets into `image`, an ELF file, if it could be saved
	TRACE_MODULE_KERNEL = 2, // "vmlinux" or a kernel module: addresses, named by symbol records
	TRACE_MODULE_DYNAMIC = 3, // one process's JIT code: addresses, named by symbol records
	TRACE_MODULE_UNKNOWN = 4, // addresses outside any known mapping
	TRACE_MODULE_TYPES
};

struct trace_module {
	uint32_t id, type;
	const char *path;      // as the target saw it
	const char *live_path; // reaches the same file through /proc while the target lives, or ""
	const char *root; // the target's root through /proc, if it is not the collector's, or ""
	struct bytes build_id; // empty if it has none; size and time then identify the file
	uint64_t file_bytes, modified_ns; // 0 if the file could not be opened
	struct bytes image;
	// If an imported recording does not tell the build, the size of its code's mapping; else 0.
	// The size, time and live path are then of the file that the user gave, if any.
	uint64_t mapped_bytes;
};

// Names code that has no file. It may come before or after the frames in it. Of several that cover
// an address, a sample takes the latest that began by its time, or else the earliest.
struct trace_symbol {
	uint32_t module;
	uint64_t start, size, since_ns;
	const char *name;
};

// `offset` lies inside the instruction that was running: for a caller, inside its call.
struct trace_frame {
	uint32_t id, module;
	uint64_t offset;
};

// A frame called from the stack `parent`. Equal stacks may be defined again under a new id.
struct trace_stack {
	uint32_t id, parent, frame;
};

// `weight_ns` of a thread's CPU time; or, with an event, that many of it, before any scaling for
// its coverage. Samples are in time order.
struct trace_sample {
	uint64_t time_ns, weight_ns;
	uint32_t thread, stack, cpu;
	uint32_t kind;	      // enum sample_kind
	uint32_t concurrency; // the threads that were running or ready to
	uint32_t event;	      // 0 for CPU time
};

// A hardware or software event that is sampled or counted.
struct trace_event {
	uint32_t id;
	const char *name;
	uint64_t period; // 0 if it was only counted, or if the period varied
	uint32_t precision, flags;
	uint64_t count; // so far, while it had a counter
	// Its coverage: of `enabled_ns` of running, it had a counter for `running_ns`. Both are 0
	// if that is unknown, and nothing is scaled then.
	uint64_t enabled_ns, running_ns;
};

// A text that a program gave to a task, domain, counter or marker. Equal texts share an id.
struct trace_name {
	uint32_t id;
	const char *text;
};

// What `key` holds is given for each type that has one.
enum annotation_type {
	// Nested within a thread. The key is the depth of the task, from 0, so that a dropped
	// record spoils one task and not the rest. The end has no name.
	ANNOTATION_TASK_BEGIN = 0,
	ANNOTATION_TASK_END = 1,
	// Overlapped tasks and events. An end closes the latest begin of its process with the same
	// domain and key, on whichever thread; of several, one of its own thread.
	ANNOTATION_KEYED_BEGIN = 2,
	ANNOTATION_KEYED_END = 3,
	ANNOTATION_EVENT_BEGIN =
		4, // a keyed begin whose end is optional: without, it takes no time
	// Matched like keyed tasks. A begin while its frame is open is ignored.
	ANNOTATION_FRAME_BEGIN = 5,
	ANNOTATION_FRAME_END = 6,
	ANNOTATION_MARKER = 7,
	ANNOTATION_COUNTER = 8, // the key is the bits of its new value, a double
	// Of the whole collection, as TRACE_PAUSED and TRACE_RESUMED are. The latest wins.
	ANNOTATION_PAUSE = 9,
	ANNOTATION_RESUME = 10,
	ANNOTATION_SYNC_NAME = 11, // the key is the address of the object that is named
	ANNOTATION_TYPES
};

// Something that a program said about itself. They need not be in time order; those of one
// thread with the same time are in the order in which they were made.
struct trace_annotation {
	uint64_t time_ns;
	uint32_t type, thread;
	uint32_t domain, name; // of trace names; 0 for none
	uint64_t key;
};

// The calls of one function in one process, so far. It replaces an earlier record of the same
// three. A function without a record, in a module that has some, was never called.
struct trace_call_count {
	uint32_t process, module;
	uint64_t offset; // of the function's first byte, as in a frame
	uint64_t count;
	const char *why_not; // "" if the count is exact; otherwise there is none, for this reason
};

static inline uint64_t call_count_key(const struct trace_call_count *calls)
{
	return hash_u64(hash_u64(map_pair(calls->process, calls->module)) + calls->offset);
}

// Something that threads wait for, or a parallel region. What is unknown is 0 or "".
struct trace_object {
	uint32_t id, process;
	uint32_t type; // enum sync_type
	uint64_t address;
	uint32_t module;	 // whose static data holds it,
	uint64_t module_address; // at this address of the ELF file
	uint32_t frame;		 // where it was created; of a region, its code
	const char *name;	 // of a file or a system call
};

enum episode_type {
	// Off the CPU. A long one comes in pieces.
	EPISODE_BLOCKED = 0,
	EPISODE_PREEMPTED = 1,
	EPISODE_CALL = 2,    // inside a function that waits for the object, blocked or spinning
	EPISODE_RELEASE = 3, // the instant of unlocking an object that others wait for
	EPISODE_REGION = 4,  // one run of a parallel region, on the thread that started it
	EPISODE_MEMBER = 5,  // another thread took part in the run that began at this time
	EPISODE_WORK = 6,    // a thread of a region worked for long, up to a barrier
	// The kernel's account of the thread was read at some point of this time.
	EPISODE_QUEUE_READING = 7,
	EPISODE_TYPES
};

enum episode_flag {
	EPISODE_CONTINUES = 1,
	EPISODE_HAS_WHOLE_STACK = 2,
	EPISODE_HAS_TASKS = 4,	  // of a region: its time at barriers may have been work
	EPISODE_ENDS_RUNNING = 8, // the last piece of a time off the CPU, unless that was cut short
	EPISODE_MIGRATED = 16,	  // with that: the thread went on on another CPU
};

// What a thread did for a while, other than compute. They need not be in time order.
struct trace_episode {
	uint64_t time_ns, length_ns;
	uint32_t type, flags, thread;
	uint32_t stack, object; // 0 if unknown
	union {
		// Of a region, as means over its threads: how much less they worked than the one
		// that worked longest before each barrier, and all the time that was not work.
		struct {
			uint64_t imbalance_ns, idle_ns;
		};
		// Of a reading, since the last or else since the thread began: how long it waited
		// for a CPU, and how often it got one.
		struct {
			uint64_t queued_ns, turns;
		};
		uint64_t phase; // of work: how many barriers of the run lay before it
	};
};

// For `length_ns` of the window, this many threads were running or ready to.
struct trace_concurrency {
	uint64_t begin_ns, end_ns;
	uint32_t threads;
	uint64_t length_ns;
};

struct trace_record {
	enum trace_kind kind;
	union {
		struct trace_info info;
		struct trace_state state;
		struct trace_process process;
		struct trace_thread thread;
		struct trace_module module;
		struct trace_symbol symbol;
		struct trace_frame frame;
		struct trace_stack stack;
		struct trace_sample sample;
		struct trace_name name;
		struct trace_annotation annotation;
		struct trace_call_count call_count;
		struct trace_object object;
		struct trace_episode episode;
		struct trace_concurrency concurrency;
		struct trace_event event;
		struct trace_exit exit;
		const void *
			own; // when read, the fields of a kind that a struct trace_layout describes
	};
};
