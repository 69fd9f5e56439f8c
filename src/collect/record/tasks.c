#include "collect/record/tasks.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"

#include <stdio.h>

enum { MOST_JIT_WARNINGS = 5, FROM_THE_START_NS = 1 };

static void process_free(struct live_process *process)
{
	vec_deinit(&process->account.threads);
	address_space_deinit(&process->space);
	moved_code_deinit(&process->moved);
	if (process->jit)
		jit_source_free(process->jit);
	jit_rows_free(process->jit_rows);
	free(process->name);
	free(process);
}

static void thread_free(struct live_thread *thread)
{
	for_each_analysis(analysis)
		free(thread->analyses[analysis]);
	free(thread);
}

void tasks_deinit(struct tasks *tasks)
{
	vec_for_each(thread, &tasks->threads)
		thread_free(*thread);
	vec_for_each(process, &tasks->processes)
		process_free(*process);
	vec_for_each(jit, &tasks->ended_jit)
		jit_source_free(*jit);
	vec_deinit(&tasks->threads);
	vec_deinit(&tasks->processes);
	vec_deinit(&tasks->ended_jit);
	vec_deinit(&tasks->renamed);
	map_deinit(&tasks->process_by_pid);
	map_deinit(&tasks->thread_by_tid);
	vec_deinit(&tasks->observations);
}

struct live_process *tasks_process(const struct tasks *tasks, pid_t pid)
{
	uint32_t index = map_get(&tasks->process_by_pid, (uint64_t)pid);
	return index == MAP_NONE ? NULL : tasks->processes.items[index];
}

struct live_thread *tasks_thread(const struct tasks *tasks, pid_t tid)
{
	uint32_t index = map_get(&tasks->thread_by_tid, (uint64_t)tid);
	return index == MAP_NONE ? NULL : tasks->threads.items[index];
}

pid_t tasks_own_tid(struct live_thread *thread)
{
	if (!thread->own_tid)
		thread->own_tid = (pid_t)procfs_status_number(thread->process->account.pid,
							      thread->tid, "NSpid", thread->tid);
	return thread->own_tid;
}

static struct live_thread *thread_at(const struct live_process *process, size_t index)
{
	return (struct live_thread *)process->account.threads.items[index];
}

static void name_process(struct live_process *process, const char *name)
{
	scoped_free char *old = process->name;
	process->name = xstrdup(name);
	tasks_write_process(process);
}

// The kernel keeps only the start of a long name.
static void complete_name(struct live_process *process, const char *program)
{
	const char *name = path_basename(program);
	if (strlen(process->name) == TASK_NAME_BYTES - 1 &&
	    strncmp(name, process->name, TASK_NAME_BYTES - 1) == 0)
		name_process(process, name);
}

static void end_jit(struct tasks *tasks, struct live_process *process)
{
	if (process->jit && process->is_newcomer)
		jit_source_free(take_pointer(&process->jit));
	if (process->jit)
		vec_push(&tasks->ended_jit, take_pointer(&process->jit));
	process->dynamic_code = NULL;
	jit_rows_free(take_pointer(&process->jit_rows));
}

// To the trace, each program that a process runs is a process of its own.
static void begin_image(struct tasks *tasks, struct live_process *process, const char *name)
{
	process->id = trace_next_id(tasks->trace, TRACE_PROCESS, &tasks->last_process_id);
	address_space_deinit(&process->space);
	process->has_timer = false;
	process->space_version = ++tasks->last_space_version;
	end_jit(tasks, process);
	name_process(process, name);
}

enum arrival { WAS_THERE, IS_NEW, IS_FORKED };

static struct live_process *add_process(struct tasks *tasks, pid_t pid, const char *name,
					enum arrival arrival, int64_t time_ns)
{
	struct live_process *process = xcalloc(1, sizeof(*process));
	ledger_open_process(tasks->ledger, &process->account, pid, arrival != WAS_THERE, time_ns);
	process->is_newcomer = arrival == IS_FORKED && tasks->ledger->is_paused;
	process->tasks = tasks;
	map_put(&tasks->process_by_pid, (uint64_t)pid,
		(uint32_t)vec_push(&tasks->processes, process));
	begin_image(tasks, process, name);
	return process;
}

static uint32_t next_thread_id(struct tasks *tasks)
{
	return trace_next_id(tasks->trace, TRACE_THREAD, &tasks->last_thread_id);
}

static void write_exit(struct tasks *tasks, uint32_t thread, int64_t time_ns)
{
	if (trace_is_ring(tasks->trace))
		trace_write(tasks->trace, &(struct trace_record){
						  TRACE_EXIT, .exit = {(uint64_t)time_ns, thread}});
}

uint32_t tasks_add_unseen_thread(struct live_process *process, pid_t tid)
{
	struct trace_thread record = {next_thread_id(process->tasks), process->id, (uint32_t)tid,
				      .name = process->name};
	trace_write(process->tasks->trace, &(struct trace_record){TRACE_THREAD, .thread = record});
	write_exit(process->tasks, record.id, monotonic_ns());
	return record.id;
}

static struct live_thread *add_thread(struct tasks *tasks, struct live_thread fields,
				      const char *name, int64_t time_ns)
{
	struct live_thread *thread = xmemdup(&fields, sizeof(fields));
	ledger_open_thread(&thread->process->account, &thread->account, next_thread_id(tasks),
			   time_ns);
	map_put(&tasks->thread_by_tid, (uint64_t)thread->tid,
		(uint32_t)vec_push(&tasks->threads, thread));
	tasks->most_threads = MAX(tasks->most_threads, (uint32_t)tasks->threads.count);
	thread->known_since_ns = thread->switched_ns = time_ns;
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	thread->is_newcomer |= thread->process->is_newcomer;
	tasks_write_thread(thread, thread->name, 0);
	return thread;
}

void tasks_set_run_state(struct live_thread *thread, enum run_state state, int64_t time_ns)
{
	if (state == thread->run_state)
		return;
	schedule_change(thread->process->tasks->schedule, thread->run_state, state, time_ns);
	thread->run_state = state;
	thread->switched_ns = MAX(thread->switched_ns, time_ns);
}

// The observers come first, since they may still add samples to its account.
static void remove_thread(struct tasks *tasks, struct live_thread *thread, int64_t time_ns)
{
	NOTIFY(tasks, thread_ending, thread, time_ns);
	tasks_write_name(thread);
	thread->process->dying_threads -= thread->is_dying;
	ledger_close_thread(tasks->ledger, &thread->account, time_ns);
	tasks_set_run_state(thread, RUN_BLOCKED, time_ns);
	if (!thread->is_newcomer)
		write_exit(tasks, thread->account.id, time_ns);
	uint32_t index = map_get(&tasks->thread_by_tid, (uint64_t)thread->tid);
	struct live_thread *moved = tasks->threads.items[--tasks->threads.count];
	tasks->threads.items[index] = moved;
	map_put(&tasks->thread_by_tid, (uint64_t)moved->tid, index);
	map_remove(&tasks->thread_by_tid, (uint64_t)thread->tid);
	thread_free(thread);
}

static void end_image(struct tasks *tasks, struct live_process *process, int64_t time_ns)
{
	process->is_ending = true;
	NOTIFY(tasks, process_ending, process);
	process->is_ending = false;
	while (process->account.threads.count)
		remove_thread(tasks, thread_at(process, 0), time_ns);
}

void tasks_exit_process(struct tasks *tasks, struct live_process *process, int64_t time_ns)
{
	end_image(tasks, process, time_ns);
	process->account.is_orphan = process->parent && !tasks_process(tasks, process->parent);
	ledger_close_process(tasks->ledger, &process->account, time_ns);
	if (!process->is_newcomer)
		tasks->last_main_thread_id = process->account.main_thread;
	end_jit(tasks, process);
	uint32_t index = map_get(&tasks->process_by_pid, (uint64_t)process->account.pid);
	struct live_process *moved = tasks->processes.items[--tasks->processes.count];
	tasks->processes.items[index] = moved;
	map_put(&tasks->process_by_pid, (uint64_t)moved->account.pid, index);
	map_remove(&tasks->process_by_pid, (uint64_t)process->account.pid);
	process_free(process);
}

void tasks_exit(struct tasks *tasks, struct live_thread *thread, int64_t time_ns)
{
	if (thread->process->account.threads.count == 1)
		tasks_exit_process(tasks, thread->process, time_ns);
	else
		remove_thread(tasks, thread, time_ns);
}

bool tasks_is_successor(const struct live_thread *thread, const struct task_status *status)
{
	return status->started_ns > thread->known_since_ns;
}

struct live_thread *tasks_adopt(struct tasks *tasks, pid_t pid, pid_t tid, bool is_new,
				int64_t time_ns)
{
	struct live_thread *thread = tasks_thread(tasks, tid);
	if (thread && thread->process->account.pid == pid)
		return thread;
	if (thread) // its end was among lost records, and its number has been used again
		tasks_exit(tasks, thread, time_ns);

	struct task_status status = {0};
	struct live_process *process = tasks_process(tasks, pid);
	bool is_first = !process;
	if (is_first) {
		procfs_status(pid, pid, &status);
		process =
			add_process(tasks, pid, status.name, is_new ? IS_NEW : WAS_THERE, time_ns);
	}
	if (tid != pid || !is_first)
		procfs_status(pid, tid, &status);
	thread = add_thread(tasks, (struct live_thread){.process = process, .tid = tid},
			    status.name, time_ns);
	// One that was there before has a name of its own, however little it does under it.
	if (!is_new)
		tasks_write_thread(thread, thread->name, FROM_THE_START_NS);
	if (is_first) {
		scoped_free char *program = procfs_executable(tid);
		if (program)
			complete_name(process, program);
		tasks_reread_mappings(process);
	}
	return thread;
}

void tasks_fork(struct tasks *tasks, struct live_thread *parent, pid_t pid, pid_t tid,
		int64_t time_ns)
{
	// Whatever had the number before has ended, though the record of that may be lost or held
	// back.
	struct live_process *process = tasks_process(tasks, pid);
	if (process && pid == tid && process != parent->process &&
	    process->account.known_since_ns < time_ns)
		tasks_exit_process(tasks, process, time_ns);
	struct live_thread *known = tasks_thread(tasks, tid);
	if (known && (known == parent || known->known_since_ns >= time_ns))
		return; // a scan of /proc found it first
	if (known)
		tasks_exit(tasks, known, time_ns);
	process = tasks_process(tasks, pid);
	if (!process) {
		process = add_process(tasks, pid, parent->process->name, IS_FORKED, time_ns);
		address_space_copy(&process->space, &parent->process->space);
		process->space_version = parent->process->space_version;
		process->is_childless = true;
		process->parent = parent->process->account.pid;
		parent->process->is_childless = false;
	}
	add_thread(tasks,
		   (struct live_thread){.process = process,
					.tid = tid,
					.has_clock_base = true,
					.is_newcomer = tasks->ledger->is_paused,
					.starter = parent->tid},
		   parent->name, time_ns)
		->account.state = THREAD_WAITING;
}

void tasks_exec(struct tasks *tasks, pid_t pid, const char *name, int64_t time_ns)
{
	struct live_process *process = tasks_process(tasks, pid);
	struct live_thread fields = {.tid = pid, .continues = process};
	// The same thread goes on, with the events that it had.
	const struct live_thread *before = tasks_thread(tasks, pid);
	if (before && process && process->account.threads.count == 1) {
		fields.starter = before->starter;
		fields.burst = before->burst;
	}
	if (process) {
		end_image(tasks, process, time_ns);
		begin_image(tasks, process, name);
	} else {
		process = add_process(tasks, pid, name, IS_NEW, time_ns);
	}
	process->is_entering_program = true;
	fields.process = process;
	add_thread(tasks, fields, name, time_ns);
}

static void watch_jit(struct live_process *process)
{
	struct modules *modules = process->tasks->modules;
	if (process->jit)
		return;
	process->dynamic_code = modules_named(modules, TRACE_MODULE_DYNAMIC, "[Dynamic code]");
	process->jit = jit_source_new(process->account.pid, modules->trace,
				      module_id(modules, process->dynamic_code));
}

void tasks_map(struct live_thread *thread, const struct mapping_event *event, int64_t time_ns)
{
	struct live_process *process = thread->process;
	if (jit_is_dump_path(event->path)) {
		watch_jit(process);
		jit_source_add_dump(process->jit, event->path);
		return;
	}
	if (strcmp(event->path, "[vsyscall]") == 0)
		return;
	bool is_program = !process->space.mappings.count;
	if (is_program)
		complete_name(process, event->path);
	struct tasks *tasks = process->tasks;
	struct mapping mapping = {event->start, event->end, event->start - event->offset};
	vec_for_each(each, &tasks->observations) {
		if (each->observer->open_stand_in && !mapping.module)
			mapping.module = each->observer->open_stand_in(each->state, event->path);
	}
	if (!mapping.module)
		mapping.module = modules_open(tasks->modules, thread->tid, event, time_ns);
	if (!mapping.module) {
		watch_jit(process);
		mapping.module = process->dynamic_code;
		mapping.bias = 0;
	}
	if (is_program && process->is_entering_program)
		process->space.program = mapping.module;
	mapping.origin = moved_code_find_origin(tasks->modules, thread->tid, &process->space,
						&mapping, event, time_ns);
	if (!address_space_map(&process->space, mapping))
		return;
	if (mapping.origin.module)
		moved_code_deinit(&process->moved);
	process->space_version = ++process->tasks->last_space_version;
	NOTIFY(tasks, mapped, process, mapping.module, is_program);
}

static void map_now(void *thread, const struct mapping_event *event)
{
	tasks_map(thread, event, monotonic_ns());
}

// A main thread that has exited shows neither mappings nor memory.
static struct live_thread *latest_thread(const struct live_process *process)
{
	return thread_at(process, process->account.threads.count - 1);
}

void tasks_reread_mappings(struct live_process *process)
{
	procfs_mappings(latest_thread(process)->tid, map_now, latest_thread(process));
}

// 0 if it has no thread left.
static pid_t readable_tid(const struct live_process *process)
{
	return process->account.threads.count ? latest_thread(process)->tid : 0;
}

const struct mapping *tasks_mapping_at(struct live_process *process, uint64_t pc)
{
	return moved_code_resolve(&process->moved, readable_tid(process),
				  address_space_find(&process->space, pc), pc);
}

static bool locate(void *context, uint64_t pc, struct unwind_table **table, uint64_t *address)
{
	const struct mapping *mapping = tasks_mapping_at(context, pc);
	if (mapping && elf_image_address_of(&mapping->module->image, pc - mapping->bias, address))
		*table = &mapping->module->table;
	return mapping;
}

static uint32_t frame_at(void *context, uint64_t pc)
{
	struct live_process *process = context;
	return stacks_frame_in(process->tasks->stacks, tasks_mapping_at(process, pc), pc);
}

static bool find_original(void *context, uint64_t *pc, int32_t *pushed_bytes)
{
	const struct live_process *process = context;
	vec_for_each(each, &process->tasks->observations) {
		if (each->observer->find_original &&
		    each->observer->find_original(each->state, process, pc, pushed_bytes))
			return true;
	}
	return false;
}

static struct unwind_row find_dynamic_row(void *context, const struct dynamic_place *place,
					  struct unwind_table **table)
{
	struct live_process *process = context;
	return jit_rows_find(&process->jit_rows, process->jit, readable_tid(process), place, table);
}

struct code_space tasks_code_of(struct live_process *process)
{
	return (struct code_space){process->space_version, locate,	    frame_at, process,
				   find_original,	   find_dynamic_row};
}

void tasks_name_code(struct live_process *process, struct trace_symbol symbol, struct bytes name)
{
	watch_jit(process);
	jit_source_add_symbol(process->jit, symbol, name);
}

static void read_jit(struct tasks *tasks, struct jit_source *jit, bool is_last)
{
	jit_source_read(jit, monotonic_ns(), is_last);
	scoped_error struct error *warning = jit_source_take_warning(jit);
	if (warning && tasks->jit_warnings++ < MOST_JIT_WARNINGS)
		tell(tasks->listener, MESSAGE_WARNING, "%s%s%s", warning->message,
		     warning->hint ? "; " : "", warning->hint ? warning->hint : "");
}

void tasks_poll_jit(struct tasks *tasks)
{
	vec_for_each(process, &tasks->processes) {
		if ((*process)->jit && !(*process)->is_newcomer)
			read_jit(tasks, (*process)->jit, false);
	}
	vec_for_each(jit, &tasks->ended_jit) {
		read_jit(tasks, *jit, true);
		jit_source_free(*jit);
	}
	tasks->ended_jit.count = 0;
}

void tasks_finish_jit(struct tasks *tasks)
{
	vec_for_each(process, &tasks->processes)
		end_jit(tasks, *process);
	tasks_poll_jit(tasks);
}

void tasks_sweep_modules(struct tasks *tasks)
{
	vec_for_each(process, &tasks->processes) {
		vec_for_each(mapping, &(*process)->space.mappings) {
			mapping->module->is_mapped = true;
			if (mapping->origin.module)
				mapping->origin.module->is_mapped = true;
		}
		if ((*process)->space.program)
			(*process)->space.program->is_mapped = true;
		if ((*process)->dynamic_code)
			(*process)->dynamic_code->is_mapped = true;
	}
	modules_sweep(tasks->modules);
}
