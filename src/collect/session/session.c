#include "collect/session/session.h"

#include "base/cleanup.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "base/text.h"
#include "collect/os/platform.h"
#include "collect/session/descriptors.h"
#include "collect/session/session_commands.h"

#include <sys/wait.h>

#define IDLE_WAIT_NS (100 * NS_PER_MS)
// Rounds may come every millisecond, and looking after the program takes more calls than they do.
#define CHORES_PERIOD_NS (10 * NS_PER_MS)
#define LINGER_CHECK_NS (250 * NS_PER_MS)
#define LINGER_LEAST_CPU_NS (LINGER_CHECK_NS / 20)
// A terminal sends Ctrl-C to the program too, which gets a moment to end in its own way.
#define INTERRUPT_GRACE_NS NS_PER_SECOND
#define CLOSED_OUTPUT_GRACE_NS NS_PER_SECOND

static void describe_target(struct session *s)
{
	const struct session_plan *plan = &s->plan;
	scoped_free char *command = NULL;
	if (plan->program)
		command = shell_join((const char *const *)plan->program);
	else if (plan->sampling.roots.count)
		command = procfs_command_line(plan->sampling.roots.items[0]);
	trace_write_info(s->collection.trace, INFO_ANALYSIS, "%s", plan->analysis);
	if (command)
		trace_write_info(s->collection.trace, INFO_COMMAND_LINE, "%s", command);
	if (plan->slow_fps)
		trace_write_info(s->collection.trace, INFO_SLOW_FPS, "%.17g", plan->slow_fps);
	if (plan->fast_fps)
		trace_write_info(s->collection.trace, INFO_FAST_FPS, "%.17g", plan->fast_fps);
}

struct error *session_listen(struct session *s, struct session_plan plan, int folder_fd)
{
	*s = (struct session){plan, .signal_fd = -1, .launch.gate_fd = -1, .ending_caller_fd = -1};
	scoped_error struct error *deaf = control_listen(&s->control, folder_fd);
	if (deaf)
		announce(s, MESSAGE_WARNING, "%s; stop the collection with Ctrl-C or 'kill %d'",
			 deaf->message, getpid());
	return signals_take(plan.program, &s->inheritance, &s->signal_fd);
}

static bool is_last_run(const struct session *s)
{
	return s->plan.sampling.run + 1 >= s->plan.sampling.runs;
}

// Until the last run has its descriptors, Kelvin must keep them.
static struct error *release_program(struct session *s)
{
	if (is_last_run(s)) {
		s->shares_output = !s->plan.keeps_stdout && descriptors_are_merged();
		s->output_seen_ns = monotonic_ns();
		descriptors_leave_all(s->plan.keeps_stdout);
	}
	return launch_release(&s->launch);
}

struct error *session_start(struct session *s, struct session_plan plan, int folder_fd,
			    int trace_fd)
{
	scoped_fd int unused_trace_fd = trace_fd;
	TRY(session_listen(s, plan, folder_fd));
	for_each_analysis(analysis) {
		const struct analysis_collection *own = analysis_collections[analysis];
		s->plan.sampling.needs_switches |= plan.analyses[analysis] && own->needs_switches;
		if (plan.analyses[analysis] && own->plan)
			TRY(own->plan(&s->plan, &s->collection.states[analysis]));
	}
	scoped_free char *file = plan.program ? launch_find_program(plan.program[0]) : NULL;
	s->plan.sampling.is_launch = plan.program;
	TRY(sampler_choose(&s->plan.sampling, file, &plan.sampler));
	links_init(&s->collection.links, &s->plan.links, plan.analyses,
		   plan.sampler == PREFER_SIGNAL);
	// The child is forked before any thread exists, and with the limits that Kelvin was given.
	if (plan.program) {
		TRY(links_offer(&s->collection.links, file, plan.sampling.listener, &s->variables));
		vec_push(&s->variables, NULL);
		TRY(launch_prepare(&s->launch, plan.program, plan.working_dir, s->variables.items,
				   &s->inheritance));
		vec_push(&s->plan.sampling.roots, s->launch.pid);
	}
	getrlimit(RLIMIT_NOFILE, &s->descriptor_limit);
	raise_descriptor_limit();
	s->collection.flight = (struct flight){
		{plan.ring_buffer_ns, plan.data_limit_bytes, plan.overseer ? -1 : folder_fd},
		plan.overseer ? &plan.overseer->stored_bytes : NULL};
	TRY(collection_open(&s->collection, &s->plan.sampling, plan.analyses, plan.sampler,
			    take_fd(&unused_trace_fd)));
	describe_target(s);
	collection_start(&s->collection);
	return plan.program ? release_program(s) : NULL;
}

void session_deinit(struct session *s)
{
	collection_deinit(&s->collection);
	launch_deinit(&s->launch);
	control_server_deinit(&s->control);
	close_fd(&s->signal_fd);
	close_fd(&s->ending_caller_fd);
	vec_deinit(&s->plan.sampling.roots);
	event_plan_deinit(&s->plan.sampling.events);
	strings_deinit(&s->variables);
}

void session_end_early(struct session *s, const char *why)
{
	announce(s, MESSAGE_WARNING, "the collection ends here, since %s; the target goes on", why);
	collection_end(&s->collection, why, 0);
	error_free(collection_close(&s->collection));
}

static void end_early_if_out_of_room(struct session *s)
{
	struct trace_writer *trace = s->collection.trace;
	int errnum = trace_writer_failure(trace);
	// A ring buffer keeps to the limit by dropping more.
	uint64_t limit = s->plan.ring_buffer_ns ? 0 : s->plan.data_limit_bytes;
	uint64_t stored = s->plan.overseer ? s->plan.overseer->stored_bytes
					   : trace_writer_stored_bytes(trace);
	if (!errnum && !(limit && stored >= limit))
		return;
	scoped_free char *why =
		errnum ? xasprintf("the trace could not be written: %s", strerror(errnum))
		       : xasprintf("it reached the data limit of %g MB (-data-limit)",
				   (double)limit / (1 << 20));
	session_end_early(s, why);
}

// Kelvin still waits for the program, as whoever started it expects.
static void end_at_programs_request(struct session *s)
{
	announce(s, MESSAGE_INFO, "The program has detached the collection, and goes on.");
	collection_end(&s->collection, NULL, 0);
	scoped_error struct error *err = collection_close(&s->collection);
	if (err)
		announce(s, MESSAGE_WARNING, "%s", err->message);
}

// The program may be waiting for a reply that comes only at the end of its output. One that has
// merely sent its output elsewhere is not, and its user wants the summary.
static void close_output_with_program(struct session *s)
{
	if (!descriptors_were_closed_by(s->launch.pid))
		s->output_seen_ns = monotonic_ns();
	if (monotonic_ns() - s->output_seen_ns < CLOSED_OUTPUT_GRACE_NS)
		return;
	announce(s, MESSAGE_INFO,
		 "The program has closed its output, so Kelvin does too; afterwards, run "
		 "'kelvin -report summary'.");
	descriptors_leave_stderr();
	s->shares_output = false;
}

// Since the last call. A pause books nothing, so their own clocks count too.
static bool have_been_busy(struct session *s, const struct pids *survivors)
{
	int64_t booked_ns = s->collection.recorder.ledger.booked_ns, clocks_ns = 0;
	vec_for_each(pid, survivors)
		clocks_ns += MAX(process_cpu_ns(*pid), 0);
	int64_t used_ns = MAX(booked_ns - s->booked_at_linger_check_ns,
			      clocks_ns - s->clocks_at_linger_check_ns);
	s->booked_at_linger_check_ns = booked_ns;
	s->clocks_at_linger_check_ns = clocks_ns;
	return used_ns >= LINGER_LEAST_CPU_NS;
}

// A wrapper may leave its program running in the background. A daemon may wait long for its first
// request, so it is not given up while a time that the user has set is still to come.
static bool awaits_children(struct session *s)
{
	const struct sampling_plan *plan = &s->plan.sampling;
	bool has_time_left = s->plan.duration_ns || s->plan.resume_after_ns;
	if (!session_is_collecting(s) || !plan->follow_children ||
	    (plan->whole_system && !has_time_left))
		return false;
	scoped_vec struct pids survivors = {0};
	int64_t now_ns = monotonic_ns();
	// A sampler that is off may not know of them.
	if (now_ns < s->linger_check_ns && !pauses_sampler_is_off(&s->collection))
		return s->collection.recorder.tasks.processes.count;
	launch_survivors(&s->launch, &survivors);
	if (!survivors.count)
		return false;
	if (now_ns < s->linger_check_ns)
		return true;
	if (!have_been_busy(s, &survivors) && s->linger_check_ns && !has_time_left) {
		announce(s, MESSAGE_WARNING,
			 "the program left %zu idle process%s running; to profile on, use "
			 "-target-pid %d, or give a -duration next time",
			 survivors.count, survivors.count > 1 ? "es" : "", survivors.items[0]);
		return false;
	}
	if (s->linger_check_ns && !s->announced_linger)
		announce(s, MESSAGE_INFO,
			 "The program has exited, but its children go on; Ctrl-C ends them.");
	s->announced_linger |= s->linger_check_ns != 0;
	s->linger_check_ns = now_ns + LINGER_CHECK_NS;
	return true;
}

static bool target_has_ended(struct session *s)
{
	if (s->plan.program)
		return s->launch.has_exited && !awaits_children(s);
	return !session_is_collecting(s) ||
	       (!s->plan.sampling.whole_system && !s->collection.recorder.tasks.processes.count);
}

// Returns how long until the next deadline.
static int64_t keep_time(struct session *s)
{
	int64_t elapsed_ns = monotonic_ns() - s->collection.started_ns, wait_ns = IDLE_WAIT_NS;
	if (s->plan.resume_after_ns && elapsed_ns >= s->plan.resume_after_ns &&
	    session_is_collecting(s)) {
		session_set_paused(s, false);
		announce(s, MESSAGE_INFO, "Collection has resumed.");
	}
	if (s->plan.resume_after_ns > elapsed_ns)
		wait_ns = MIN(wait_ns, s->plan.resume_after_ns - elapsed_ns);
	if (s->plan.duration_ns && elapsed_ns >= s->plan.duration_ns)
		s->ending = SESSION_STOPPED;
	else if (s->plan.duration_ns)
		wait_ns = MIN(wait_ns, s->plan.duration_ns - elapsed_ns);
	return wait_ns;
}

static void read_signals(struct session *s)
{
	int number = signals_read(s->signal_fd, &s->target_was_interrupted);
	if (!number)
		return;
	announce(s, MESSAGE_LOG, "stopping on %s", strsignal(number));
	s->was_signalled = true;
	s->ending = SESSION_STOPPED;
}

static void wait_and_listen(struct session *s, int64_t wait_ns, struct poll_set *set)
{
	set->count = 0;
	vec_push(set, (struct pollfd){s->signal_fd, POLLIN});
	control_add_fds(&s->control, set);
	size_t control_end = set->count;
	if (session_is_collecting(s)) {
		struct sampler *sampler = s->collection.sampler;
		int64_t sampler_wait_ns = sampler->methods->prepare_wait(sampler, set);
		links_add_fds(&s->collection.links, set);
		wait_ns = CLAMP(sampler_wait_ns, 0, wait_ns);
	}
	const struct overseer *overseer = s->plan.overseer;
	if (overseer)
		vec_push(set, (struct pollfd){overseer->fd, POLLIN});
	struct timespec timeout = timespec_of(wait_ns);
	if (ppoll(set->items, set->count, &timeout, NULL) <= 0)
		return;
	if (set->items[0].revents) {
		read_signals(s);
		s->next_chores_ns = 0; // it may have been SIGCHLD
	}
	if (overseer && vec_last(set).revents)
		overseer->attend(overseer->context, s);
	bool has_callers = false;
	for (size_t i = 1; i < control_end; i++)
		has_callers |= set->items[i].revents != 0;
	struct control_request request;
	while (has_callers && s->ending == SESSION_RUNNING && control_next(&s->control, &request))
		session_obey(s, &request);
}

static void collect(struct session *s)
{
	scoped_vec struct poll_set set = {0};
	while (s->ending == SESSION_RUNNING) {
		int64_t now_ns = monotonic_ns();
		bool does_chores = now_ns >= s->next_chores_ns;
		if (does_chores)
			s->next_chores_ns = now_ns + CHORES_PERIOD_NS;
		// A child is reaped only after its last records, while its CPU clock can be read.
		bool has_news = does_chores && s->plan.program && launch_has_news();
		int64_t wait_ns =
			session_is_collecting(s) ? collection_work(&s->collection) : IDLE_WAIT_NS;
		if (has_news)
			launch_reap(&s->launch);
		if (does_chores)
			control_outlive_folder(&s->control);
		if (does_chores && s->plan.program)
			suspension_follow(&s->suspension, &s->launch);
		if (does_chores && s->shares_output && !s->launch.has_exited)
			close_output_with_program(s);
		if (session_is_collecting(s))
			end_early_if_out_of_room(s);
		if (session_is_collecting(s) && s->collection.links.context.wants_detach)
			end_at_programs_request(s);
		int64_t deadline_ns = keep_time(s);
		if (s->ending == SESSION_RUNNING && target_has_ended(s))
			s->ending = SESSION_TARGET_ENDED;
		if (s->ending == SESSION_RUNNING)
			wait_and_listen(s, MIN(wait_ns, deadline_ns), &set);
	}
	suspension_end(&s->suspension);
}

static void report_exit(struct session *s)
{
	int status = s->launch.status;
	scoped_free char *how = WIFEXITED(status) ? xasprintf("exit code %d", WEXITSTATUS(status))
						  : xasprintf("signal %d (%s)", WTERMSIG(status),
							      strsignal(WTERMSIG(status)));
	if (s->collection.trace)
		trace_write_info(s->collection.trace, INFO_TARGET_STATUS, "%s%s", how,
				 s->target_was_ended ? ", when the collection was stopped" : "");
	announce(s, status && !s->target_was_ended ? MESSAGE_WARNING : MESSAGE_LOG,
		 "the program ended with %s", how);
}

static int64_t known_cpu_ns(const struct session *s)
{
	const struct sampling_plan *plan = &s->plan.sampling;
	bool knows_total = plan->is_launch && plan->follow_children && !plan->whole_system;
	// What a total adds would all be put at the end, though a ring buffer has dropped the rest.
	knows_total &= !s->plan.ring_buffer_ns ||
		       (!s->plan.data_limit_bytes &&
			monotonic_ns() - s->collection.started_ns < s->plan.ring_buffer_ns);
	return knows_total ? launch_cpu_ns(&s->launch) : 0;
}

static struct error *run_again(struct session *s)
{
	int64_t cpu_ns = known_cpu_ns(s);
	report_exit(s);
	announce(s, MESSAGE_INFO, "Running the program again for more events (run %u of %u).",
		 s->plan.sampling.run + 2, s->plan.sampling.runs);
	launch_deinit(&s->launch);
	setrlimit(RLIMIT_NOFILE, &s->descriptor_limit);
	struct error *err = launch_prepare(&s->launch, s->plan.program, s->plan.working_dir,
					   s->variables.items, &s->inheritance);
	raise_descriptor_limit();
	TRY(err);
	s->plan.sampling.roots.items[0] = s->launch.pid;
	s->plan.sampling.run++;
	s->linger_check_ns = 0;
	TRY(collection_run_again(&s->collection, cpu_ns));
	return release_program(s);
}

static void collect_all_runs(struct session *s)
{
	collect(s);
	while (s->ending == SESSION_TARGET_ENDED && session_is_collecting(s) && !is_last_run(s)) {
		scoped_error struct error *err = run_again(s);
		if (err) {
			announce(s, MESSAGE_WARNING, "%s; the other events are not counted",
				 err->message);
			return;
		}
		s->ending = SESSION_RUNNING;
		collect(s);
	}
}

void session_run(struct session *s)
{
	collect_all_runs(s);
	if (s->plan.overseer)
		s->plan.overseer->attend(s->plan.overseer->context, s);
	// The last of several runs may never have started.
	if (s->plan.sampling.runs > 1)
		descriptors_leave_all(s->plan.keeps_stdout);
	if (session_is_collecting(s))
		collection_end(&s->collection, NULL, known_cpu_ns(s));
	if (s->plan.program && (s->ending == SESSION_STOPPED || s->ending == SESSION_CANCELLED)) {
		s->target_was_ended = !s->launch.has_exited;
		if (launch_terminate(&s->launch,
				     s->target_was_interrupted ? INTERRUPT_GRACE_NS : 0))
			announce(s, MESSAGE_WARNING,
				 "the program outlasted SIGTERM, and was killed");
	}
	if (s->launch.has_exited)
		report_exit(s);
	scoped_error struct error *err =
		s->collection.trace ? collection_close(&s->collection) : NULL;
	if (err)
		announce(s, MESSAGE_WARNING, "%s", err->message);
	// From here on a second Ctrl-C ends Kelvin; the trace is safe, and the next report
	// finalizes it.
	signals_release(s->signal_fd);
}
