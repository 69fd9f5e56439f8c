#include "collect/record/parents.h"

#include "base/macros.h"

#define READING_PERIOD_NS (200 * NS_PER_MS)

// The older come first, so that a child which is reaped meanwhile is missed, not counted twice.
static int compare_ages(const void *left, const void *right)
{
	return COMPARE((*(struct live_process *const *)left)->account.known_since_ns,
		       (*(struct live_process *const *)right)->account.known_since_ns);
}

static struct children_reading read_children(const struct tasks *tasks)
{
	scoped_vec VEC(struct live_process *) parents = {0};
	vec_for_each(process, &tasks->processes) {
		if (!(*process)->is_childless)
			vec_push(&parents, *process);
	}
	vec_sort(&parents, compare_ages);
	struct children_reading reading = {0};
	vec_for_each(parent, &parents) {
		struct task_status status;
		if (!procfs_status((*parent)->account.pid, (*parent)->account.pid, &status))
			continue;
		(*parent)->account.children_ns = status.children_cpu_ns;
		reading.ns += status.children_cpu_ns;
		// User and system time are each rounded down.
		reading.doubt_ns += status.children_cpu_ns ? 2 * PROCFS_TICK_NS : 0;
	}
	reading.time_ns = monotonic_ns();
	return reading;
}

void parents_resume(struct parents *p, struct tasks *tasks)
{
	struct ledger *ledger = tasks->ledger;
	*p = (struct parents){0};
	if (ledger->books_reaped)
		reaping_restart(&ledger->reaping, read_children(tasks));
}

// A reading waits for the next settling, by when the records of all that ended before it have come.
void parents_settle(struct parents *p, struct tasks *tasks, int64_t now_ns, enum settling settling)
{
	struct ledger *ledger = tasks->ledger;
	// The accounts also hold the time of one that could not be followed.
	ledger->books_reaped &= !ledger->lost_a_process;
	if (!ledger->books_reaped || ledger->is_paused)
		return;
	if (p->reading.time_ns)
		ledger_book_reaped(ledger, p->reading, now_ns);
	p->reading = (struct children_reading){0};
	bool is_final = settling == SETTLE_FINAL;
	if (!ledger->reaping.ended.count || (!is_final && now_ns - p->read_ns < READING_PERIOD_NS))
		return;
	struct children_reading reading = read_children(tasks);
	p->read_ns = now_ns;
	// After the last, the bound on what the ended can have used must do.
	if (is_final)
		ledger_book_reaped(ledger, reading, now_ns);
	else
		p->reading = reading;
}
