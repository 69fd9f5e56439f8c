// A finalized result in memory: what finalize builds, the store keeps and queries read.
//
// Everything refers to everything else by index, and a parent always comes before its children.
// Strings belong to `strings`, so equal ones are one pointer; "" means unknown, never NULL.
// Times count nanoseconds from the start of the collection. Addresses are those of the ELF file.
#pragma once

#include "base/event_flags.h"
#include "base/info_keys.h"
#include "base/intern.h"
#include "base/reader.h"
#include "base/sample_kind.h"
#include "store/result/code.h"
#include "store/result/stream.h"

#define NO_INDEX UINT32_MAX

enum { MOST_EVENTS = 1024 };

struct info_entry {
	const char *key, *value;
};

// How much is known about a module's code, from least to most.
enum module_state {
	MODULE_MISSING = 0,  // no file was found
	MODULE_MISMATCH = 1, // only a file of another build was found, named by `rejected_path`
	MODULE_STRIPPED = 2, // exported names at most
	MODULE_NO_LINES = 3, // symbols, but built without -g
	MODULE_COMPLETE = 4,
};

enum module_type {
	MODULE_FILE = 0,
	MODULE_VDSO = 1,
	MODULE_KERNEL = 2,
	MODULE_DYNAMIC = 3,
	MODULE_NONE = 4, // of placeholders and unmapped addresses
};

struct module {
	const char *name, *path;
	const char *build_id; // in hexadecimal
	const char *rejected_path;
	uint32_t type, state;
	uint32_t is_system; // the kernel, or a library of the system's: see -call-stack-mode
	uint32_t machine;   // of its code, as ELF's EM_*; 0 for that of INFO_MACHINE
};

struct source_file {
	const char *path; // as the debug information gives it, made absolute; "" at index 0
	// What it was like at finalization; both are 0 if it was not found.
	uint64_t content_hash; // by source_content_hash
	uint32_t newer_than_build;
};

enum function_type {
	FUNCTION_NAMED = 0,
	FUNCTION_UNNAMED = 1,	  // func@0x1fe10, or [libfoo.so] for a file that was not found
	FUNCTION_PLACEHOLDER = 2, // [Truncated stack], [Unknown] and the "not sampled" ones
};

// One for each function of a module: its inlined copies and its .cold part share it.
struct function {
	const char *name;      // without parameters or return type
	const char *full_name; // the whole demangled signature
	uint32_t module, type, source_file, line;
	uint64_t start; // 0 if it was only seen inlined, or has no address
};

enum scope_type { SCOPE_FUNCTION = 0, SCOPE_INLINED = 1, SCOPE_LOOP = 2 };

// A range of code nested in another: a function, a call inlined into it, or a loop of either.
struct scope {
	uint32_t parent; // NO_INDEX for SCOPE_FUNCTION alone
	uint32_t type;
	uint32_t function; // the function itself; for a loop, the one whose source holds the loop
	uint32_t source_file, line; // of the inlined call or the loop statement; 0 if unknown
	uint64_t start;		    // of a loop, its header, which tells copies of it apart
	const char *vectorization;  // of a loop: "scalar", "vector 256-bit"; "" if unknown
	uint32_t is_part; // split off its function, which calls it: that is no call of the function
};

// A distinct code address that was running or calling.
struct frame {
	uint32_t scope;		    // the innermost
	uint32_t source_file, line; // in the innermost function; 0 if unknown
	uint64_t address;	    // the start of the instruction where known; 0 for a placeholder
	uint64_t block;		    // the start of its basic block; 0 if unknown
	uint64_t offset;	    // as the trace gave it, by which finalize finds the frame again
};

// Indexes below RESERVED_STACKS are those of enum reserved_stack. Only the root has no frame.
struct stack {
	uint32_t parent, frame;
};

// One part of an MPI or Slurm job's result. They are in the order of their numbers.
struct rank {
	uint32_t number;
	const char *host;
	const char *status, *partial; // as under INFO_TARGET_STATUS and INFO_PARTIAL
};

struct process {
	const char *name;
	uint32_t pid;
	uint32_t rank; // 1 + the index of one; 0 outside a job
};

struct thread {
	const char *name;
	uint32_t process, tid;
	uint32_t continues; // carried over by an exec or renamed, so not one more thread
};

enum interval_type { INTERVAL_PAUSE = 0, INTERVAL_MARK = 1 };

// Covers begin_ns <= time < end_ns. Those of one type are in order and do not overlap.
struct interval {
	uint32_t type;
	const char *label;
	uint64_t begin_ns, end_ns;
};

enum span_type {
	SPAN_TASK = 0,
	SPAN_FRAME = 1,
	SPAN_MARKER = 2,
	SPAN_COUNTER = 3,
	SPAN_REGION = 4,
	SPAN_TYPES
};

// What spans have in common. The one at index 0 stands for none.
struct span_name {
	uint32_t type;
	const char *name, *domain;
	uint32_t frame; // the code of a region, which names it
};

// In place of the imbalance of a region's run, where that cannot be measured.
#define SPAN_UNKNOWN_NS UINT64_MAX

// One task, frame or run of a parallel region; or, taking no time, a marker or a counter's new
// value. They are in the order in which they began. Those wholly within a pause are left out.
struct span {
	uint64_t begin_ns, length_ns;
	uint32_t name, thread;
	// A frame's number in its domain, from 1; the bits of a counter's double; a region's
	// imbalance.
	uint64_t value;
	uint64_t gain_ns; // what a region would save if all its threads worked all the time
};

// The calls of the function that starts at the frame, in one process.
struct call_count {
	uint32_t process, frame;
	uint64_t count;
	const char *why_not; // "" if it was counted
};

// For `length_ns` of the window, pauses aside, this many threads were running or ready to.
struct concurrency {
	uint64_t begin_ns, end_ns;
	uint32_t threads;
	uint64_t length_ns;
};

// A hardware or software event. Its count and weights are scaled for its coverage.
struct event {
	const char *name;
	uint64_t period; // 0 if it was only counted, or if the period varied
	uint32_t precision, flags;
	uint64_t count, sample_count;
	uint64_t enabled_ns, running_ns; // as in the trace
	uint32_t stream;		 // of its samples; 0 if it was only counted
};

struct profile {
	struct intern_pool strings;
	uint64_t elapsed_ns; // pauses included
	VEC(struct info_entry) info;
	VEC(struct module) modules;
	VEC(struct source_file) source_files;
	VEC(struct function) functions;
	VEC(struct scope) scopes;
	VEC(struct frame) frames;
	VEC(struct stack) stacks;
	VEC(struct rank) ranks;
	VEC(struct process) processes;
	VEC(struct thread) threads;
	VEC(struct interval) intervals;
	VEC(struct span_name) span_names;
	VEC(struct span) spans;
	VEC(struct call_count) call_counts;
	VEC(struct concurrency) concurrency;
	VEC(struct stream) streams;
	VEC(struct label) labels;
	VEC(struct label_value) label_values;
	VEC(struct event) events;
	VEC(struct code_range) code_ranges;
	VEC(struct code_chunk) code_chunks;
	VEC(struct omitted_code) omitted_code;
	VEC(struct module_file) module_files;
};

// Starts a profile with what every one has: the unknown source file, the placeholders' module, no
// span name, no label value and the stream of CPU time (all at index 0), and the reserved stacks.
void profile_init(struct profile *profile);
// Adds no span name, no label value and the stream of CPU time, each if its vector is empty.
void profile_add_defaults(struct profile *profile);
// Also takes a profile that is all zeros.
void profile_deinit(struct profile *profile);

// The value under a key of base/info_keys.h, or NULL.
const char *profile_info(const struct profile *profile, const char *key);
// The same as a number; 0 if there is none.
uint64_t info_number(const struct profile *profile, const char *key);
// How many CPUs the target could use: at least 1.
uint32_t usable_cpus(const struct profile *profile);
void profile_set_info(struct profile *profile, const char *key, const char *value);

// The profile's own copy; "" for NULL.
const char *profile_text(struct profile *profile, const char *text);

// The first of that name or key, exactly; or NULL.
const struct stream *profile_stream(const struct profile *profile, const char *name);
const struct label *profile_label(const struct profile *profile, const char *key);
// These add a copy, in which a text that is NULL becomes "", and give its index.
uint32_t profile_add_stream(struct profile *profile, const struct stream *declared);
uint32_t profile_add_label(struct profile *profile, const struct label *declared);

// Of all streams, with the rows that only carry time.
uint64_t profile_count_samples(const struct profile *profile);

// While a result is made, the samples of all streams lie here; see COLUMN_STREAM. Adding a stream
// moves the table.
static inline struct sample_table *mixed_samples(const struct profile *profile)
{
	return &profile->streams.items[STREAM_OF_CPU_TIME].samples;
}

// As in struct process.
static inline uint32_t rank_of_thread(const struct profile *profile, uint32_t thread)
{
	return profile->processes.items[profile->threads.items[thread].process].rank;
}

// The function that holds the frame's machine code, into which any others were inlined.
static inline uint32_t profile_host_of_frame(const struct profile *profile, uint32_t frame)
{
	const struct scope *scope = &profile->scopes.items[profile->frames.items[frame].scope];
	while (scope->parent != NO_INDEX)
		scope = &profile->scopes.items[scope->parent];
	return scope->function;
}

// Never 0.
uint64_t source_content_hash(const void *content, size_t size);

// The stack of a frame called from `parent`. `by_parts` remembers those made so far.
uint32_t profile_intern_stack(struct profile *profile, struct map *by_parts, uint32_t parent,
			      uint32_t frame);
