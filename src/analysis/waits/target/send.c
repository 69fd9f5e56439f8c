#include "analysis/waits/target/send.h"

#include "analysis/waits/messages.h"
#include "analysis/waits/target/cpu.h"
#include "analysis/waits/target/creators.h"
#include "analysis/waits/target/next.h"
#include "base/clock.h"
#include "base/macros.h"
#include "target/runtime/keep_errno.h"
#include "target/runtime/pages.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

const struct runtime_library runtime_library = {INTERPOSE_LIBRARY};

// Leaving the CPU and coming back takes longer than this.
#define LEAST_WAIT_NS (2 * NS_PER_US)
// A call on a descriptor that is briefer than this has seldom waited.
#define DOUBTFUL_WAIT_NS (50 * NS_PER_US)
// A longer wait may reach out of the pause.
#define LONGEST_PAUSED_WAIT_NS NS_PER_MS

enum {
	MOST_BACKLOG_BYTES = 64 << 20,
	// Linux maps nothing else this near the top of the main stack.
	MAIN_STACK_BYTES = 64 << 20,
	LIBC_FRAMES_BYTES = 512,
};

extern void *main_stack_top __asm__("__libc_stack_end");

// From here to the thread's own record, which glibc puts above its stack, memory can be read.
static RUNTIME_THREAD_LOCAL uint64_t readable_from;

__attribute__((constructor)) static void start(void)
{
	next_look_up_all();
	int64_t begin_ns = monotonic_ns();
	if (runtime_open(MOST_BACKLOG_BYTES))
		send_call(SYNC_COLLECTOR, 0, begin_ns + (runtime_now_ns() - monotonic_ns()));
}

static bool is_on_main_stack(uint64_t sp)
{
	return (uint64_t)main_stack_top - sp < MAIN_STACK_BYTES;
}

// Enormous for most stacks of the program's own making.
static uint64_t depth_of(uint64_t sp)
{
	return (is_on_main_stack(sp) ? (uint64_t)main_stack_top : pthread_self()) - sp;
}

// A fiber's or a signal handler's stack may end anywhere, so the kernel copies what is not known.
// Neither way goes through a function that a sanitizer checks: a stack is full of its red zones.
static size_t copy_stack(void *into, uint64_t sp, size_t size)
{
	if (is_on_main_stack(sp) || (readable_from && sp >= readable_from && sp < pthread_self())) {
		copy_unchecked(into, sp, size);
		return size;
	}
	ssize_t got =
		syscall(SYS_process_vm_readv, syscall(SYS_gettid), &(struct iovec){into, size}, 1L,
			&(struct iovec){(void *)sp, size}, 1L, 0L);
	if (got < 0 && (errno == ENOSYS || errno == EPERM)) {
		bool is_own = size == depth_of(sp) && are_readable(sp, sp + size);
		got = (ssize_t)(is_own ? size : MIN(size, end_of_page(sp) - sp));
		copy_unchecked(into, sp, (size_t)got);
	}
	if (got > 0 && (uint64_t)got == depth_of(sp))
		readable_from = sp;
	return (size_t)MAX(got, 0);
}

// The path is taken now: once the program goes on, the descriptor and even the inode may be another
// file's. Returns the bytes that it takes, or 0 if it is unknown.
static uint32_t read_path(int fd, char into[static WAIT_MOST_PATH_BYTES])
{
	char link[DESCRIPTOR_LINK_BYTES];
	long length = syscall(SYS_readlinkat, (long)AT_FDCWD, descriptor_link(fd, link), into,
			      (long)WAIT_MOST_PATH_BYTES);
	if (length <= 0 || length == WAIT_MOST_PATH_BYTES)
		return 0;
	do
		into[length++] = '\0';
	while (length % sizeof(uint64_t));
	return (uint32_t)length;
}

// A stack of up to `seen_bytes` is left out. `fd` is the descriptor of a file, or -1.
static __attribute__((noinline)) void
send_with_stack(enum wait_record_type type, struct wait_call *call, int fd, uint64_t seen_bytes)
{
	struct wait_registers registers = {0};
	capture_registers(&registers);
	uint64_t depth = depth_of(registers.sp);
	size_t stack_bytes = MIN(depth, (uint64_t)WAIT_MOST_STACK_BYTES);
	uint8_t *room = runtime_reserve(
		type, sizeof(*call) + (fd >= 0 ? WAIT_MOST_PATH_BYTES : 0) +
			      (depth > seen_bytes ? sizeof(registers) + stack_bytes : 0));
	if (!room)
		return;
	call->path_bytes = fd >= 0 ? read_path(fd, (char *)room + sizeof(*call)) : 0;
	memcpy(room, call, sizeof(*call));
	size_t size = sizeof(*call) + call->path_bytes;
	if (depth > seen_bytes) {
		memcpy(room + size, &registers, sizeof(registers));
		size += sizeof(registers);
		size += copy_stack(room + size, registers.sp, stack_bytes);
	}
	runtime_commit(size);
}

static bool is_wanted(int64_t length_ns)
{
	return length_ns > LONGEST_PAUSED_WAIT_NS || !board_is_paused(runtime_board());
}

// Since the last call. Asking costs far less than a path and a stack.
static bool may_have_blocked(void)
{
	static RUNTIME_THREAD_LOCAL long known_switches;
	struct rusage usage = {0};
	syscall(SYS_getrusage, (long)RUSAGE_THREAD, &usage);
	// Some sandboxes count none.
	bool has_switched = !usage.ru_nvcsw || usage.ru_nvcsw != known_switches;
	known_switches = usage.ru_nvcsw;
	return has_switched;
}

void send_call(enum sync_type type, long subject, int64_t begin_ns)
{
	if (!has_collected_since(begin_ns))
		return;
	int64_t end_ns = runtime_now_ns();
	if (end_ns - begin_ns < LEAST_WAIT_NS || !is_wanted(end_ns - begin_ns))
		return;
	KEEP_ERRNO;
	struct wait_call call = {begin_ns, end_ns, type, .subject = (uint64_t)subject};
	if (type == SYNC_FILE) {
		if (end_ns - begin_ns < DOUBTFUL_WAIT_NS && !may_have_blocked())
			return;
		struct stat file = {0};
		// It is no descriptor, or another thread has closed it.
		if (syscall(SYS_fstat, subject, &file))
			return;
		call.type = sync_type_of_file(file.st_mode);
	} else if (type < SYNC_FUTEX) {
		call.creator = creator_of(type, call.subject);
	}
	// The samples have the stacks of spinning. musl has no unwind tables for those of switches.
	uint64_t seen_bytes =
		libc_can_be_unwound()
			? MAX(runtime_options(), (uint32_t)LIBC_FRAMES_BYTES) - LIBC_FRAMES_BYTES
			: 0;
	send_with_stack(WAIT_CALL, &call, call.type == SYNC_FILE ? (int)subject : -1,
			type == SYNC_SPIN_LOCK ? UINT64_MAX : seen_bytes);
}

void send_release(enum sync_type type, long address, int64_t time_ns)
{
	if (!has_collected_since(time_ns) || !is_wanted(0))
		return;
	KEEP_ERRNO;
	struct wait_call call = {time_ns, time_ns, type, .subject = (uint64_t)address,
				 .creator = creator_of(type, (uint64_t)address)};
	send_with_stack(WAIT_RELEASE, &call, -1, 0);
}
