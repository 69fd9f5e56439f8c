// The processes and threads that are being profiled, as of the record being handled.
#pragma once

#include "base/listener.h"
#include "binary/unwind/walk.h"
#include "collect/analysis.h"
#include "collect/record/address_space.h"
#include "collect/record/errand.h"
#include "collect/record/ledger.h"
#include "collect/record/moved_code.h"
#include "collect/record/observer.h"
#include "collect/record/stacks.h"
#include "language/jit/jit_rows.h"

struct tasks;
struct linked_process;

struct live_process {
	struct process_account account;
	struct tasks *tasks;
	uint32_t id;
	char *name;
	struct address_space space;
	struct moved_code moved;
	uint64_t space_version;
	bool is_entering_program; // from an exec until the new program is first seen to run
	bool is_missing;	  // its clock was gone at the last settling
	pid_t parent;		  // 0 unless its birth was seen
	bool is_childless;	  // since its birth, which was seen
	bool is_ending;		  // while the observers are told so
	bool has_timer;		  // the signal sampler's library has joined
	bool is_newcomer;	  // see newcomers.h
	size_t dying_threads;
	struct linked_process *linked; // the link's own
	struct code_module *dynamic_code;
	struct jit_source *jit;
	struct jit_rows *jit_rows;
	int64_t next_mappings_ns, next_search_ns[2]; // for a sampler that must look for mappings
};

// Whether a thread has the faster timer of sampler/burst_timer.h.
struct burst_mark {
	int64_t since_ns; // 0 for never
	bool is_new;	  // it was given the timer, and has started no thread since
	bool is_doubtful; // it may have inherited the timer on some CPUs only
};

struct live_thread {
	struct thread_account account; // first, so that the ledger's lists lead back here
	struct live_process *process;
	pid_t tid;
	pid_t own_tid;	// 0 until tasks_own_tid is asked
	bool continues; // an exec has carried it over from an earlier image
	enum run_state run_state;
	int64_t switched_ns;	   // when that last changed
	struct thread_clock clock; // as last read by a sampler that polls
	bool has_clock_base;	   // `clock` is one to subtract from the next reading
	bool is_dying;		   // its exit has been recorded, but it may still be sampled
	bool is_newcomer;	   // see newcomers.h
	pid_t starter;		   // the thread that made it, if that was seen
	struct burst_mark burst;
	int64_t known_since_ns;
	char name[TASK_NAME_BYTES];
	int64_t named_ns;
	int64_t settled_ns;  // for the sake of a name
	uint64_t bridged_at; // the untouched page of its stack that was last made readable
	int64_t bridged_ns;
	bool is_name_unwritten;
	bool has_given_name;		    // from the program, in place of the kernel's
	void *analyses[COLLECTED_ANALYSES]; // a block that each may allocate, freed with the thread
};

struct tasks {
	struct trace_writer *trace;
	struct modules *modules;
	struct stacks *stacks;
	struct ledger *ledger;
	struct schedule *schedule;
	const struct listener *listener;
	struct errand_runner errands;
	VEC(struct observation) observations;
	VEC(struct live_process *) processes;
	VEC(struct live_thread *) threads;
	struct map process_by_pid, thread_by_tid;
	// The JIT files of processes that have just ended, to be read once more.
	VEC(struct jit_source *) ended_jit;
	struct pids renamed; // threads whose names may be unwritten
	unsigned jit_warnings;
	uint32_t most_threads; // at once, since the census last looked
	uint32_t last_process_id, last_thread_id;
	uint32_t last_main_thread_id; // of the process that ended last
	uint64_t last_space_version;
};

void tasks_deinit(struct tasks *tasks);

struct live_process *tasks_process(const struct tasks *tasks, pid_t pid);
struct live_thread *tasks_thread(const struct tasks *tasks, pid_t tid);

// Its number in its innermost PID namespace; `tid` if it ended before anyone asked.
pid_t tasks_own_tid(struct live_thread *thread);

// The thread; if it is not known yet, as /proc describes it and its process. `is_new` says that
// such a process began during the collection.
struct live_thread *tasks_adopt(struct tasks *tasks, pid_t pid, pid_t tid, bool is_new,
				int64_t time_ns);
// A new thread, or with another pid than its parent's a new process.
void tasks_fork(struct tasks *tasks, struct live_thread *parent, pid_t pid, pid_t tid,
		int64_t time_ns);
void tasks_exec(struct tasks *tasks, pid_t pid, const char *name, int64_t time_ns);
// Whether what /proc says is of a later thread, which has been given this one's number.
bool tasks_is_successor(const struct live_thread *thread, const struct task_status *status);

void tasks_write_process(const struct live_process *process);
// Defines the thread in the trace; with a time, says only that it had this name from then on.
void tasks_write_thread(const struct live_thread *thread, const char *name, int64_t since_ns);
// For a sampler that must look for names: from the next sample on.
void tasks_rename(struct tasks *tasks, struct live_thread *thread, const char *name);
// A pool may rename its threads far more often than they are sampled, so this name is written only
// if it lasts until one of the next two calls.
void tasks_rename_at(struct live_thread *thread, const char *name, int64_t time_ns);
void tasks_write_name(struct live_thread *thread);
void tasks_write_names(struct tasks *tasks);
// The thread with this id may have ended.
void tasks_give_name(struct live_process *process, uint32_t id, pid_t tid, const char *name,
		     int64_t time_ns);
// Defines a thread that came and went unseen, and returns its id.
uint32_t tasks_add_unseen_thread(struct live_process *process, pid_t tid);
void tasks_set_run_state(struct live_thread *thread, enum run_state state, int64_t time_ns);
void tasks_exit(struct tasks *tasks, struct live_thread *thread, int64_t time_ns);
void tasks_exit_process(struct tasks *tasks, struct live_process *process, int64_t time_ns);

void tasks_map(struct live_thread *thread, const struct mapping_event *event, int64_t time_ns);
// Adds the mappings that /proc shows now.
void tasks_reread_mappings(struct live_process *process);
// With code that the process has moved shown as its file's. It lasts until the next call.
const struct mapping *tasks_mapping_at(struct live_process *process, uint64_t pc);
struct code_space tasks_code_of(struct live_process *process);

// Names JIT code that the process announced itself.
void tasks_name_code(struct live_process *process, struct trace_symbol symbol, struct bytes name);
void tasks_poll_jit(struct tasks *tasks);
// Reads all that is left of every JIT file.
void tasks_finish_jit(struct tasks *tasks);
// Closes the files that no process maps any more, unless they were sampled.
void tasks_sweep_modules(struct tasks *tasks);
