#include "collect/link/obstacles.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/link/doorway.h"
#include "collect/link/libraries.h"

#include <elf.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

enum { MOST_SENTENCES = 8, MOST_SEARCHED_BYTES = 32 << 20, SEARCH_STEP_BYTES = 256 << 10 };

void obstacles_deinit(struct obstacles *obstacles)
{
	intern_pool_deinit(&obstacles->seen);
	buffer_deinit(&obstacles->sentences);
}

static bool is_new(struct obstacles *obstacles, const char *text)
{
	size_t known = obstacles->seen.entries.count;
	return intern_bytes(&obstacles->seen, text, strlen(text)) == known;
}

// Warns at once, and keeps the sentence for the summary.
static void say(struct obstacles *obstacles, char *sentence)
{
	scoped_free char *owned = sentence;
	if (obstacles->count == MOST_SENTENCES || !is_new(obstacles, sentence))
		return;
	tell(obstacles->sampling->listener, MESSAGE_WARNING, "%s", sentence);
	buffer_printf(&obstacles->sentences, "%s%c%s.", obstacles->count++ ? " " : "",
		      *sentence - 'a' + 'A', sentence + 1);
	trace_write_info(obstacles->trace, INFO_RUNTIME_LIMITS, "%s",
			 buffer_text(&obstacles->sentences));
}

// What the libraries would have brought, as a list in a sentence; NULL for nothing.
static char *list_missing(const struct link_plan *plan, bool uses_itt)
{
	const char *parts[CHANNEL_SERVICES];
	size_t count = 0;
	if (uses_itt)
		parts[count++] = "ITT tasks and pauses";
	if (plan->offers[SERVICE_COUNTER])
		parts[count++] = "call counts";
	if (plan->offers[SERVICE_INTERPOSE])
		parts[count++] = "the names of locks and OpenMP regions";
	struct buffer list = {0};
	for (size_t i = 0; i < count; i++)
		buffer_printf(&list, "%s%s", i ? ", and " : "", parts[i]);
	return (char *)list.data;
}

// Both clients and Kelvin's own header hold the name of one of these variables.
static bool holds_itt_client(int fd)
{
	static const char *const marks[] = {"INTEL_LIBITTNOTIFY", "INTEL_JIT_PROFILER"};
	scoped_free char *bytes = xmalloc(SEARCH_STEP_BYTES);
	ssize_t got = SEARCH_STEP_BYTES;
	for (off_t at = 0; got == SEARCH_STEP_BYTES && at < MOST_SEARCHED_BYTES;
	     at += SEARCH_STEP_BYTES - (off_t)strlen(marks[0])) {
		got = pread(fd, bytes, SEARCH_STEP_BYTES, at);
		for (size_t i = 0; got > 0 && i < COUNT_OF(marks); i++) {
			if (memmem(bytes, (size_t)got, marks[i], strlen(marks[i])))
				return true;
		}
	}
	return false;
}

static bool read_header(int fd, Elf64_Ehdr *header)
{
	return read_at(fd, header, sizeof(*header), 0) &&
	       memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

static bool has_interpreter(int fd, const Elf64_Ehdr *header)
{
	Elf64_Phdr segment;
	for (size_t i = 0; i < header->e_phnum && read_at(fd, &segment, sizeof(segment),
							  header->e_phoff + i * sizeof(segment));
	     i++) {
		if (segment.p_type == PT_INTERP)
			return true;
	}
	return false;
}

bool may_share_libraries(int fd)
{
	Elf64_Ehdr header;
	return !read_header(fd, &header) ||
	       (!is_foreign_header(&header) && has_interpreter(fd, &header));
}

bool gains_privileges(int fd)
{
	struct stat file;
	struct statvfs mount;
	if (fstat(fd, &file) || fstatvfs(fd, &mount) || mount.f_flag & ST_NOSUID)
		return false;
	return (file.st_mode & S_ISUID && file.st_uid != getuid()) ||
	       (file.st_mode & S_ISGID && file.st_gid != getgid()) ||
	       (getuid() && fgetxattr(fd, "security.capability", NULL, 0) > 0);
}

static const struct obstacle {
	const char *cause, *cure;
} ATTACHED = {"was already running", "start it with 'kelvin -- PROGRAM'"},
  FOREIGN = {"is a 32-bit program", "build it for 64 bits"},
  STATIC = {"is linked statically", "link it without -static"},
  PRIVILEGED = {"gains privileges", "profile a copy without its setuid bits and capabilities"};

static const struct obstacle *obstacle_of(const char *path, int fd)
{
	Elf64_Ehdr header;
	if (!read_header(fd, &header))
		return NULL;
	if (is_foreign_header(&header))
		return &FOREIGN;
	if (gains_privileges(fd))
		return &PRIVILEGED;
	bool is_loader = strncmp(path_basename(path), "ld-", strlen("ld-")) == 0;
	return is_loader || has_interpreter(fd, &header) ? NULL : &STATIC;
}

const char *obstacle_to_libraries(const char *path)
{
	scoped_fd int fd = open_regular(path);
	const struct obstacle *obstacle = obstacle_of(path, fd);
	return obstacle ? obstacle->cause : NULL;
}

static void say_missing(struct obstacles *obstacles, const char *missing, const char *subject,
			const struct obstacle *obstacle)
{
	if (missing)
		say(obstacles,
		    xasprintf("the result lacks %s, since %s %s and cannot load Kelvin's "
			      "libraries; %s",
			      missing, subject, obstacle->cause, obstacle->cure));
}

void obstacles_check_program(struct obstacles *obstacles, const char *path, int fd)
{
	if (obstacles->count == MOST_SENTENCES || !is_new(obstacles, path))
		return;
	const struct link_plan *plan = obstacles->plan;
	if (obstacles->sampling->is_launch && libraries_yield_itt(plan))
		say(obstacles, xstrdup("the result lacks ITT tasks and pauses, since " ITT_VARIABLE
				       " names another collector; unset it"));
	const struct obstacle *obstacle =
		obstacles->sampling->is_launch ? obstacle_of(path, fd) : &ATTACHED;
	if (!obstacle || (obstacle == &ATTACHED && plan->expects_itt))
		return;
	scoped_free char *missing =
		list_missing(obstacle == &ATTACHED ? &(struct link_plan){0} : plan,
			     plan->expects_itt || holds_itt_client(fd));
	say_missing(obstacles, missing, path_basename(path), obstacle);
}

void obstacles_note_attach(struct obstacles *obstacles)
{
	scoped_free char *missing = list_missing(obstacles->plan, obstacles->plan->expects_itt);
	say_missing(obstacles, missing, "the target", &ATTACHED);
}

static void say_lacking(struct obstacles *obstacles, bool uses_itt, const char *subject,
			const char *cause_and_cure)
{
	scoped_free char *missing = list_missing(obstacles->plan, uses_itt);
	if (missing)
		say(obstacles, xasprintf("the result lacks %s, since %s %s", missing, subject,
					 cause_and_cure));
}

// The collector's socket has a name only within its network namespace.
static bool is_in_other_network(pid_t pid)
{
	scoped_free char *network = xasprintf("/proc/%d/ns/net", pid);
	struct stat theirs, ours;
	return stat(network, &theirs) == 0 && stat("/proc/self/ns/net", &ours) == 0 &&
	       theirs.st_ino != ours.st_ino;
}

static bool has_name_start(const char *path, const char *start)
{
	return strncmp(path_basename(path), start, strlen(start)) == 0;
}

static bool uses_musl(const struct live_process *process)
{
	vec_for_each(mapping, &process->space.mappings) {
		const char *path = mapping->module->path;
		if (has_name_start(path, "ld-musl-") || strstr(path, "-musl/libc.so"))
			return true;
	}
	return false;
}

void obstacles_check_library(struct obstacles *obstacles, const struct live_process *process,
			     const char *path)
{
	// musl's loader does not see wrappers that are exported only under a version.
	if (obstacles->plan->offers[SERVICE_INTERPOSE] && has_name_start(path, "libgomp") &&
	    uses_musl(process))
		say(obstacles, xasprintf("the result lacks the OpenMP regions of %s, since it uses "
					 "musl; build it with glibc",
					 process->name));
	if (!has_name_start(path, LIBRARY_PREFIX) || process->linked)
		return;
	bool is_itt = strstr(path, "-itt.so");
	if (is_in_other_network(process->account.pid))
		say_lacking(
			obstacles, is_itt, process->name,
			"cannot reach Kelvin from its network namespace; run Kelvin inside that");
	else if (seccomp_filters_of(process->account.pid) > seccomp_filters_of(getpid()))
		say_lacking(obstacles, is_itt, process->name,
			    "has a seccomp filter that Kelvin's libraries cannot read; run Kelvin "
			    "under that too");
}

void obstacles_check_board(struct obstacles *obstacles, const struct board *board)
{
	if (board->omissions & OMITTED_FOR_FILTER)
		say(obstacles, xstrdup("the result lacks some of what Kelvin's libraries collect, "
				       "since a seccomp filter might have ended the program over "
				       "their system calls; turn its sandbox off"));
	if (board->omissions & OMITTED_AS_UNREADABLE)
		say_lacking(obstacles, false, "a child",
			    "cannot read Kelvin's libraries from its root folder or as its user; "
			    "install Kelvin where it can");
}

void obstacles_note_damage(struct obstacles *obstacles, const char *program)
{
	say(obstacles,
	    xasprintf(
		    "the memory that %s shares with Kelvin was overwritten, so some of what it "
		    "recorded is missing or wrong; look for a stray write with -fsanitize=address",
		    program));
}
