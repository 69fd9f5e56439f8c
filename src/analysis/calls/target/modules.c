// Follows the program's start, its loading and unloading of libraries, and its forks.
#include "analysis/calls/target/modules.h"

#include "analysis/calls/target/count.h"
#include "analysis/calls/target/loader.h"
#include "analysis/calls/target/memory.h"
#include "analysis/calls/target/unwinding.h"
#include "target/runtime/children.h"
#include "target/runtime/status.h"
#include "target/runtime/symbols.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

const struct runtime_library runtime_library = {COUNTER_LIBRARY};

enum {
	MOST_MODULES = 4096,
	// For a plan. A collector that has died is noticed at once.
	PATIENCE_MS = 120 * 1000,
};

struct known_module known_modules[MOST_MODULES];
_Atomic size_t known_module_count;

static uint64_t token;
static const struct r_debug *loader;

struct round {
	struct runtime_connection connection;
	bool is_start;
	bool is_late; // constructors have run
	size_t visited;
};

static bool tell(const struct runtime_connection *connection, struct count_message *message, int fd)
{
	message->token = token;
	message->time_ns = runtime_now_ns();
	return runtime_send(connection->socket, message, sizeof(*message), &fd, fd >= 0);
}

static struct known_module *find_module(const void *headers)
{
	for (size_t i = 0; i < known_module_count; i++) {
		if (known_modules[i].headers == headers)
			return &known_modules[i];
	}
	return NULL;
}

static struct count_message question_about(const struct dl_phdr_info *module)
{
	struct count_message question = {.type = COUNT_ASK};
	for (size_t i = 0; i < module->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &module->dlpi_phdr[i];
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			question.address = module->dlpi_addr + segment->p_vaddr;
	}
	const char *slash = strrchr(module->dlpi_name, '/');
	const char *name = slash ? slash + 1 : module->dlpi_name;
	memcpy(question.name, name, strnlen(name, sizeof(question.name) - 1));
	return question;
}

static bool may_have_threads(const struct round *round)
{
	bool is_first = libc_is_glibc() && !round->is_late;
	return !is_first && !libc_is_single_threaded() && status_number("Threads") > 1;
}

// False if the collector has gone.
static bool ask_about(struct round *round, const struct dl_phdr_info *module,
		      struct known_module *known)
{
	struct count_message question = question_about(module);
	question.is_program = round->is_start && round->visited == 1;
	question.is_late = round->is_late;
	struct count_answer answer;
	scoped_memory_file int plan_fd = -1;
	if (!tell(&round->connection, &question, -1) ||
	    runtime_receive(round->connection.socket, &answer, sizeof(answer), &plan_fd, 1,
			    PATIENCE_MS) != sizeof(answer))
		return false;
	token = answer.token;
	known->plan_id = answer.plan;
	if (!answer.plan)
		return true;
	enum count_failure failure = COUNT_THREADS_RUN;
	scoped_memory_file int counters_fd =
		round->is_start && may_have_threads(round)
			? -1
			: patch_module(&known->patched, module, answer.plan, plan_fd,
				       round->connection.board, &failure);
	struct count_message result = {.type = counters_fd < 0 ? COUNT_FAILED : COUNT_STARTED,
				       .plan = answer.plan,
				       .failure = failure};
	return tell(&round->connection, &result, counters_fd);
}

static int visit_module(struct dl_phdr_info *module, size_t size, void *context)
{
	(void)size;
	struct round *round = context;
	round->visited++;
	struct known_module *known = find_module(module->dlpi_phdr);
	if (known) {
		known->is_loaded = true;
		return 0;
	}
	known = find_module(NULL);
	if (!known && known_module_count == MOST_MODULES)
		return 0;
	known = known ?: &known_modules[known_module_count++];
	known->headers = module->dlpi_phdr;
	known->is_loaded = true;
	bool is_connected =
		round->connection.socket >= 0 ||
		(!round->connection.board && runtime_connect(CHANNEL_DIALOGUE, &round->connection));
	if (is_connected && !ask_about(round, module, known))
		runtime_hang_up(&round->connection);
	return round->is_start && !(round->connection.reply.options & COUNT_LIBRARIES);
}

// The loader calls this with its lock held. A new library is mapped, and has run no constructor.
static void follow_loader(void)
{
	if (loader->r_state != RT_CONSISTENT)
		return;
	OWN_WORK;
	for (size_t i = 0; i < known_module_count; i++)
		known_modules[i].is_loaded = false;
	struct round round = {{.socket = -1, .pool_fd = -1}};
	loader_visit_modules(visit_module, &round);
	runtime_hang_up(&round.connection);
	for (size_t i = 0; i < known_module_count; i++) {
		if (known_modules[i].is_loaded)
			continue;
		patched_release(&known_modules[i].patched);
		known_modules[i].headers = NULL;
	}
}

static struct count_message notice_of(enum count_message_type type, uint32_t plan)
{
	struct count_message notice = {.type = type, .plan = plan};
	syscall(SYS_prctl, (long)PR_GET_NAME, notice.name);
	return notice;
}

// Where this fails, the child's calls go on being counted as its parent's.
static void renew_counters(const struct runtime_connection *connection,
			   const struct known_module *known)
{
	size_t size = known->patched.plan->counter_bytes;
	scoped_memory_file int fd = memory_file(COUNTERS_NAME, size);
	// Mapped before it is sent: the collector takes counters that nobody maps for finished.
	uint8_t *fresh = memory_map(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd);
	struct count_message message = notice_of(COUNT_STARTED, known->plan_id);
	if (!fresh || !tell(connection, &message, fd) ||
	    syscall(SYS_mremap, fresh, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
		    known->patched.counters) == -1)
		memory_unmap(fresh, size);
}

static void follow_fork(void)
{
	OWN_WORK;
	struct runtime_connection connection;
	if (!runtime_connect(CHANNEL_NOTICE, &connection))
		return;
	for (size_t i = 0; i < known_module_count; i++) {
		if (known_modules[i].patched.code)
			renew_counters(&connection, &known_modules[i]);
	}
	runtime_hang_up(&connection);
}

void note_unfollowed_program(int fd)
{
	struct runtime_connection connection;
	if (!token || !runtime_connect(CHANNEL_NOTICE, &connection))
		return;
	struct count_message notice = notice_of(COUNT_ESCAPES, 0);
	tell(&connection, &notice, fd);
	runtime_hang_up(&connection);
}

// A library ran its constructors before libc had started.
static bool has_missed_one;

static void begin_counting(void)
{
	static bool has_begun;
	if (has_begun)
		return;
	has_begun = true;
	struct round round = {.is_start = true, .is_late = has_missed_one};
	OWN_WORK;
	unwinding_prepare();
	if (!runtime_connect(CHANNEL_DIALOGUE, &round.connection))
		return;
	loader_visit_modules(visit_module, &round);
	libc_follow_forks(follow_fork);
	if ((round.connection.reply.options & COUNT_LIBRARIES) &&
	    !loader_watch(follow_loader, &loader))
		tell(&round.connection,
		     &(struct count_message){.type = COUNT_FAILED, .failure = COUNT_NO_LOAD_HOOK},
		     -1);
	runtime_hang_up(&round.connection);
}

// With glibc this runs before libc's own start, unless another library also asked to come first.
// musl starts before all, runs the preloads next, and passes no arguments.
__attribute__((constructor)) static void start(int argc, char **argv, char **environment)
{
	(void)argc, (void)argv;
	if (!libc_is_present())
		return;
	if (libc_is_glibc() && !environ)
		environ = environment;
	begin_counting();
}

// Before glibc 2.34, libpthread does ask to come first. But every other library calls this hook of
// gprof's ahead of its constructors.
RUNTIME_EXPORT void before_constructors(void) __asm__("__gmon_start__");

void before_constructors(void)
{
	// Until libc has started there is no environment, and so no way to the collector.
	if (&environ && environ)
		begin_counting();
	else
		has_missed_one = true;
	void (*next)(void) = symbol_next("__gmon_start__");
	if (next)
		next();
}
