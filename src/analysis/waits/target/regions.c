#include "analysis/waits/target/regions.h"

#include "analysis/waits/messages.h"
#include "analysis/waits/target/send.h"
#include "base/clock.h"
#include "base/macros.h"

// Runs that are nested deeper count as work of the one around them.
enum { DEEPEST_NESTING = 4 };
// Work that had to wait for another thread's turn on its CPU lasts longer than this.
#define LEAST_REPORTED_WORK_NS (250 * NS_PER_US)

struct team_member {
	struct run *run;
	int64_t working_since_ns; // 0 at a barrier
	uint64_t phase;
};

static RUNTIME_THREAD_LOCAL struct {
	struct team_member members[DEEPEST_NESTING];
	uint32_t depth;
} self;

RUNTIME_THREAD_LOCAL bool is_in_gomp_call;

static void send_run(enum wait_record_type type, const struct run *run, struct region_run record)
{
	void *room = runtime_reserve(type, sizeof(record));
	if (!room)
		return;
	record.begin_ns = run->begin_ns;
	record.body = (uint64_t)run->body;
	record.caller = (uint64_t)run->caller;
	memcpy(room, &record, sizeof(record));
	runtime_commit(sizeof(record));
}

void run_begin(struct run *run, const void *body, const void *caller)
{
	*run = (struct run){runtime_now_ns(), body, caller, &self};
}

void run_end(const struct run *run)
{
	int64_t end_ns = runtime_now_ns(), threads = run->threads;
	if (!threads || !has_collected_since(run->begin_ns))
		return;
	int64_t even_ns = run->longest_ns[0], odd_ns = run->longest_ns[1];
	int64_t mean_ns = run->work_ns / threads;
	send_run(WAIT_REGION, run,
		 (struct region_run){.end_ns = end_ns,
				     .idle_ns = end_ns - run->begin_ns - mean_ns,
				     .imbalance_ns = MAX(even_ns, odd_ns) - mean_ns,
				     .has_tasks = run->has_tasks});
}

static struct team_member *innermost(void)
{
	struct team_member *member =
		self.depth - 1 < DEEPEST_NESTING ? &self.members[self.depth - 1] : NULL;
	return member && member->run ? member : NULL;
}

struct run *member_run(void)
{
	const struct team_member *member = innermost();
	return member ? member->run : NULL;
}

void member_join(struct run *run)
{
	if (self.depth++ >= DEEPEST_NESTING)
		return;
	self.members[self.depth - 1] = (struct team_member){run, runtime_now_ns()};
	if (!run)
		return;
	run->threads++;
	if (run->starter != &self)
		send_run(WAIT_MEMBER, run, (struct region_run){.end_ns = run->begin_ns});
}

static void add_work(struct run *run, struct region_phase work)
{
	int64_t length_ns = work.end_ns - work.begin_ns;
	int64_t own_ns = run->longest_ns[(work.number + 1) % 2] + length_ns;
	_Atomic int64_t *longest = &run->longest_ns[work.number % 2];
	run->work_ns += length_ns;
	for (int64_t known_ns = *longest;
	     known_ns < own_ns && !atomic_compare_exchange_weak(longest, &known_ns, own_ns);)
		continue;
	bool is_wanted = length_ns >= LEAST_REPORTED_WORK_NS && has_collected_since(work.begin_ns);
	void *room = is_wanted ? runtime_reserve(WAIT_WORK, sizeof(work)) : NULL;
	if (!room)
		return;
	memcpy(room, &work, sizeof(work));
	runtime_commit(sizeof(work));
}

void member_reach_barrier(void)
{
	struct team_member *member = innermost();
	if (!member || !member->working_since_ns)
		return;
	add_work(member->run, (struct region_phase){member->working_since_ns, runtime_now_ns(),
						    member->phase++});
	member->working_since_ns = 0;
}

void member_pass_barrier(void)
{
	struct team_member *member = innermost();
	if (member)
		member->working_since_ns = runtime_now_ns();
}

void member_leave(void)
{
	self.depth -= self.depth > 0;
}

void member_make_task(void)
{
	struct run *run = member_run();
	if (run && !run->has_tasks)
		run->has_tasks = true;
}
