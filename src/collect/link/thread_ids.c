#include "collect/link/thread_ids.h"

#include "collect/record/newcomers.h"

enum { KERNEL_MOST_TID = 1 << 22 };

// The thread's number in its innermost namespace; 0 if it is gone.
static pid_t own_tid(pid_t pid, pid_t tid)
{
	return (pid_t)procfs_status_number(pid, tid, "NSpid", 0);
}

void thread_ids_init(struct thread_ids *ids, struct live_process *process)
{
	pid_t pid = process->account.pid, own = own_tid(pid, pid);
	*ids = (struct thread_ids){process, .has_own_namespace = own && own != pid};
	if (ids->has_own_namespace)
		map_put(&ids->tid_by_own, (uint64_t)own, (uint32_t)pid);
}

void thread_ids_deinit(struct thread_ids *ids)
{
	map_deinit(&ids->ended_by_tid);
	map_deinit(&ids->earlier_by_tid);
	map_deinit(&ids->tid_by_own);
	map_deinit(&ids->translated_ids);
}

void thread_ids_note_end(struct thread_ids *ids, const struct live_thread *thread)
{
	if (thread->is_newcomer)
		map_remove(&ids->ended_by_tid, (uint64_t)thread->tid);
	else
		map_put(&ids->ended_by_tid, (uint64_t)thread->tid, thread->account.id);
	map_remove(&ids->translated_ids, thread->account.id);
}

static uint32_t find_ended(const struct thread_ids *ids, uint64_t key)
{
	uint32_t id = map_get(&ids->ended_by_tid, key);
	return id == MAP_NONE ? map_get(&ids->earlier_by_tid, key) : id;
}

void thread_ids_forget(struct thread_ids *ids)
{
	map_deinit(&ids->earlier_by_tid);
	ids->earlier_by_tid = ids->ended_by_tid;
	ids->ended_by_tid = (struct map){0};
	struct map tid_by_own = {0};
	map_for_each(slot, &ids->tid_by_own) {
		if (tasks_thread(ids->process->tasks, (pid_t)slot->value) ||
		    find_ended(ids, slot->value) != MAP_NONE)
			map_put(&tid_by_own, slot->key, slot->value);
	}
	map_deinit(&ids->tid_by_own);
	ids->tid_by_own = tid_by_own;
}

static void translate_new_threads(struct thread_ids *ids)
{
	vec_for_each(account, &ids->process->account.threads) {
		const struct live_thread *thread = (const struct live_thread *)*account;
		if (map_get(&ids->translated_ids, thread->account.id) != MAP_NONE)
			continue;
		map_put(&ids->translated_ids, thread->account.id, 0);
		map_put(&ids->tid_by_own, (uint64_t)own_tid(ids->process->account.pid, thread->tid),
			(uint32_t)thread->tid);
	}
}

// Threads that the sampler has yet to find are adopted, so that they get one id and not two.
static void adopt_new_threads(struct live_process *process)
{
	scoped_vec struct pids tids = {0};
	pid_t pid = process->account.pid;
	procfs_threads(pid, &tids);
	vec_for_each(tid, &tids) {
		struct task_status status;
		// The record of an exit comes while /proc still lists the thread.
		if (*tid != pid && !tasks_thread(process->tasks, *tid) &&
		    procfs_status(pid, *tid, &status) && !status.is_exiting)
			tasks_adopt(process->tasks, pid, *tid, true, monotonic_ns());
	}
}

// MAP_NONE if it is not known. A number that could not be translated is kept apart from the
// collector's own numbers by a 1 in the upper half of its key.
static uint32_t find_known(struct thread_ids *ids, pid_t own, pid_t *tid)
{
	if (ids->has_own_namespace) {
		translate_new_threads(ids);
		uint32_t translated = map_get(&ids->tid_by_own, (uint64_t)own);
		if (translated == MAP_NONE)
			return find_ended(ids, map_pair(1, (uint32_t)own));
		*tid = (pid_t)translated;
	}
	struct live_thread *thread = tasks_thread(ids->process->tasks, *tid);
	if (!thread || thread->process != ids->process)
		return find_ended(ids, (uint64_t)*tid);
	newcomer_introduce_thread(thread);
	return thread->account.id;
}

uint32_t thread_ids_find(struct thread_ids *ids, pid_t *tid)
{
	pid_t own = *tid;
	if (own <= 0 || own > KERNEL_MOST_TID)
		return 0;
	uint32_t id = find_known(ids, own, tid);
	struct live_process *process = ids->process;
	const struct ledger *ledger = process->tasks->ledger;
	if (id == MAP_NONE && !process->is_ending &&
	    (!ledger->sees_every_thread || ledger->is_paused)) {
		adopt_new_threads(process);
		id = find_known(ids, own, tid);
	}
	if (id == MAP_NONE) {
		id = tasks_add_unseen_thread(process, own);
		map_put(&ids->ended_by_tid, map_pair(ids->has_own_namespace, (uint32_t)own), id);
	}
	return id;
}
