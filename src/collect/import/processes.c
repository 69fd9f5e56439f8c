#include "collect/import/processes.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <assert.h>
#include <limits.h>
#include <stdio.h>

#define NO_NAME "[Unknown]"

void recorded_processes_deinit(struct recorded_processes *p)
{
	vec_for_each(process, &p->all) {
		address_space_deinit(&(*process)->space);
		free((*process)->name);
		free(*process);
	}
	vec_for_each(thread, &p->threads)
		free(*thread);
	vec_deinit(&p->all);
	vec_deinit(&p->threads);
	vec_deinit(&p->ended);
	map_deinit(&p->process_by_pid);
	map_deinit(&p->thread_by_ids);
}

static void write_process(struct recorded_processes *p, const struct recorded_process *process)
{
	struct trace_process record = {process->id, process->pid, process->name};
	if (process->id)
		trace_write(p->trace, &(struct trace_record){TRACE_PROCESS, .process = record});
}

static void write_thread(struct recorded_processes *p, const struct recorded_thread *thread,
			 uint64_t since_ns)
{
	struct trace_thread record = {thread->id,	 thread->process->id, thread->tid,
				      thread->continues, thread->name,	      since_ns};
	if (thread->id)
		trace_write(p->trace, &(struct trace_record){TRACE_THREAD, .thread = record});
}

uint32_t recorded_thread_id(struct recorded_processes *p, struct recorded_thread *thread)
{
	if (!thread->process->id) {
		thread->process->id = ++p->last_process_id;
		write_process(p, thread->process);
	}
	if (!thread->id) {
		thread->id = ++p->last_thread_id;
		write_thread(p, thread, 0);
	}
	if (thread->renamed_ns)
		write_thread(p, thread, thread->renamed_ns);
	thread->renamed_ns = 0;
	return thread->id;
}

static void name_process(struct recorded_processes *p, struct recorded_process *process,
			 const char *name)
{
	free(process->name);
	process->name = xstrdup(name);
	write_process(p, process);
}

static void name_thread(struct recorded_processes *p, struct recorded_thread *thread,
			const char *name, uint64_t time_ns)
{
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	thread->renamed_ns = time_ns;
	if (!time_ns)
		write_thread(p, thread, 0);
}

static void forget_mappings(struct recorded_processes *p, struct recorded_process *process)
{
	assert(p->mapping_count >= process->space.mappings.count);
	p->mapping_count -= process->space.mappings.count;
	address_space_deinit(&process->space);
	process->space_version = ++p->last_space_version;
}

// Makes room, if it must, by forgetting the mappings of processes that have ended.
static bool has_room(struct recorded_processes *p, size_t more)
{
	while (p->mapping_count + more > MOST_MAPPINGS && p->ended.count) {
		struct recorded_process *process = p->ended.items[--p->ended.count];
		if (!process->live_threads)
			forget_mappings(p, process);
	}
	return p->mapping_count + more <= MOST_MAPPINGS;
}

static struct recorded_process *find_process(const struct recorded_processes *p, uint32_t pid)
{
	uint32_t index = map_get(&p->process_by_pid, pid);
	return index == MAP_NONE ? NULL : p->all.items[index];
}

// It takes the place of any other with that pid.
static struct recorded_process *add_process(struct recorded_processes *p, uint32_t pid,
					    const char *name, uint64_t time_ns)
{
	struct recorded_process *earlier = find_process(p, pid);
	if (earlier)
		forget_mappings(p, earlier);
	struct recorded_process fields = {.pid = pid,
					  .name = xstrdup(name),
					  .born_ns = time_ns,
					  .space_version = ++p->last_space_version};
	struct recorded_process *process = xmemdup(&fields, sizeof(fields));
	map_put(&p->process_by_pid, pid, (uint32_t)vec_push(&p->all, process));
	return process;
}

static struct recorded_process *process_of(struct recorded_processes *p, uint32_t pid)
{
	return find_process(p, pid) ?: add_process(p, pid, pid ? NO_NAME : "swapper", 0);
}

static struct recorded_thread *add_thread(struct recorded_processes *p,
					  struct recorded_process *process, uint32_t tid,
					  const char *name)
{
	struct recorded_thread *thread = xcalloc(1, sizeof(*thread));
	*thread = (struct recorded_thread){.tid = tid, .process = process};
	name_thread(p, thread, name, 0);
	process->live_threads++;
	map_put(&p->thread_by_ids, map_pair(process->pid, tid),
		(uint32_t)vec_push(&p->threads, thread));
	return thread;
}

struct recorded_thread *recorded_thread_of(struct recorded_processes *p, uint32_t pid, uint32_t tid)
{
	struct recorded_process *process = process_of(p, pid);
	uint32_t index = map_get(&p->thread_by_ids, map_pair(pid, tid));
	if (index != MAP_NONE && p->threads.items[index]->process == process)
		return p->threads.items[index];
	return add_thread(p, process, tid, process->name);
}

// An exec starts a new process in the trace, under the same pid.
static void take_exec(struct recorded_processes *p, const struct recorded_thread *before,
		      const char *name, uint64_t time_ns)
{
	struct recorded_process *process = add_process(p, before->process->pid, name, time_ns);
	process->is_entering_program = true;
	struct recorded_thread *thread = add_thread(p, process, before->tid, name);
	thread->continues = before->id;
	recorded_thread_id(p, thread);
}

static void take_name(struct recorded_processes *p, const struct perf_task *task, bool is_exec,
		      uint64_t time_ns)
{
	scoped_free char *name = xstrndup(task->name, TASK_NAME_BYTES - 1);
	struct recorded_thread *thread = recorded_thread_of(p, task->pid, task->tid);
	if (is_exec) {
		p->marks_execs = true;
		take_exec(p, thread, name, time_ns);
		return;
	}
	name_thread(p, thread, name, time_ns);
	// This may be an exec too: kernels before 3.16 do not mark them.
	if (task->pid == task->tid && (!p->marks_execs || !time_ns))
		name_process(p, thread->process, name);
}

static void take_fork(struct recorded_processes *p, const struct recorded_thread *parent,
		      uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	const struct recorded_process *origin = parent->process;
	bool is_process = pid != origin->pid && pid == tid;
	struct recorded_process *process =
		is_process ? add_process(p, pid, origin->name, time_ns) : process_of(p, pid);
	if (is_process && has_room(p, origin->space.mappings.count)) {
		address_space_copy(&process->space, &origin->space);
		// With the same version, what the walker knows of the parent serves the child.
		process->space_version = origin->space_version;
		p->mapping_count += process->space.mappings.count;
	} else if (is_process) {
		p->dropped_mappings += origin->space.mappings.count;
	}
	recorded_thread_id(p, add_thread(p, process, tid, parent->name));
}

static void take_exit(struct recorded_processes *p, struct recorded_thread *thread)
{
	if (!thread->has_ended && !--thread->process->live_threads)
		vec_push(&p->ended, thread->process);
	thread->has_ended = true;
	if (thread->id)
		recorded_thread_id(p, thread);
}

bool recorded_processes_take(struct recorded_processes *p, const struct perf_record *record,
			     uint64_t time_ns)
{
	struct perf_task task;
	if (!perf_decode_task(record, &task))
		return false;
	if (record->type == PERF_RECORD_COMM)
		take_name(p, &task, record->misc & PERF_RECORD_MISC_COMM_EXEC, time_ns);
	else if (record->type == PERF_RECORD_EXIT)
		take_exit(p, recorded_thread_of(p, task.pid, task.tid));
	else if (task.time_ns) // perf makes up a fork for each thread that was there before it
		take_fork(p, recorded_thread_of(p, task.parent_pid, task.parent_tid), task.pid,
			  task.tid, time_ns);
	return true;
}

// The kernel keeps only the start of a long name.
static void complete_name(struct recorded_processes *p, struct recorded_process *process,
			  const char *program)
{
	const char *name = path_basename(program);
	if (strlen(process->name) == TASK_NAME_BYTES - 1 && strlen(name) <= NAME_MAX &&
	    strncmp(name, process->name, TASK_NAME_BYTES - 1) == 0)
		name_process(p, process, name);
}

// A recording has neither the bytes of moved code nor the unloading of libraries. So only what
// covers the program itself gets an origin; or, among the mappings that perf lists when it
// attaches, what adjoins a file's code.
static struct code_origin find_origin(const struct address_space *space,
				      const struct mapping *mapping, uint64_t time_ns)
{
	struct code_origin covered = address_space_origin_under(space, mapping);
	if (covered.module || time_ns)
		return covered.module == space->program ? covered : (struct code_origin){0};
	return address_space_origin_under(space,
					  &(struct mapping){mapping->start - 1, mapping->start});
}

// perf lists them in order, so one that begins a file's code comes before that file's own.
static void give_origin_to_earlier(struct address_space *space, const struct mapping *file)
{
	const struct mapping *earlier = address_space_find(space, file->start - 1);
	if (!earlier || earlier->module->type != TRACE_MODULE_DYNAMIC ||
	    file->module->type != TRACE_MODULE_FILE || file->start == file->bias)
		return;
	struct mapping moved = *earlier;
	moved.origin = (struct code_origin){file->module, file->bias};
	address_space_map(space, moved);
}

void recorded_processes_map(struct recorded_processes *p, const struct perf_mapping *recorded,
			    uint64_t time_ns)
{
	struct recorded_process *process = process_of(p, recorded->pid);
	if (strcmp(recorded->path, "[vsyscall]") == 0)
		return;
	// A mapping that splits another adds two.
	if (process->space.mappings.count >= MOST_MAPPINGS_OF_PROCESS || !has_room(p, 2)) {
		p->dropped_mappings++;
		return;
	}
	size_t before = process->space.mappings.count;
	if (!before)
		complete_name(p, process, recorded->path);
	struct mapping mapping = {recorded->start, recorded->end,
				  recorded->start - recorded->offset,
				  recorded_files_add(p->files, recorded)};
	if (!mapping.module) {
		if (!process->dynamic_code)
			process->dynamic_code = modules_named(
				p->files->modules, TRACE_MODULE_DYNAMIC, "[Dynamic code]");
		mapping.module = process->dynamic_code;
		mapping.bias = 0;
		mapping.origin = find_origin(&process->space, &mapping, time_ns);
	} else if (!time_ns) {
		give_origin_to_earlier(&process->space, &mapping);
	} else if (!before && process->is_entering_program) {
		process->space.program = mapping.module;
	}
	if (address_space_map(&process->space, mapping))
		process->space_version = ++p->last_space_version;
	p->mapping_count += process->space.mappings.count - before;
}
