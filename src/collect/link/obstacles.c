#include "collect/link/obstacles.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/info_keys.h"
#include "base/macros.h"
#include "collect/link/channel_server.h"
#include "collect/link/libraries.h"

#include <elf.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

enum { MOST_SENTENCES = 8, MOST_SEARCHED_BYTES = 32 << 20, SEARCH_STEP_BYTES = 256 << 10 };

enum { MOST_CHECKED = 512 }; // then it starts afresh, which keeps a long run's memory flat

void obstacles_deinit(struct obstacles *obstacles)
{
	intern_pool_deinit(&obstacles->said);
	intern_pool_deinit(&obstacles->checked);
	buffer_deinit(&obstacles->sentences);
}

static bool is_new(struct intern_pool *seen, const char *text)
{
	size_t known = seen->entries.count;
	return intern_bytes(seen, text, strlen(text)) == known;
}

void obstacles_say(struct obstacles *obstacles, char *sentence)
{
	scoped_free char *owned = sentence;
	if (obstacles->count == MOST_SENTENCES || !is_new(&obstacles->said, sentence))
		return;
	tell(obstacles->context->sampling->listener, MESSAGE_WARNING, "%s", sentence);
	buffer_printf(&obstacles->sentences, "%s%c%s.", obstacles->count++ ? " " : "",
		      *sentence - 'a' + 'A', sentence + 1);
	trace_write_info(obstacles->context->recorder->trace, INFO_RUNTIME_LIMITS, "%s",
			 buffer_text(&obstacles->sentences));
}

// Whether a program holds the name of a variable that loads the library, as its clients do.
static bool holds_client(int fd, const struct target_library *library)
{
	enum { OVERLAP_BYTES = 64 };
	scoped_free char *bytes = xmalloc(SEARCH_STEP_BYTES);
	ssize_t got = SEARCH_STEP_BYTES;
	for (off_t at = 0; got == SEARCH_STEP_BYTES && at < MOST_SEARCHED_BYTES;
	     at += SEARCH_STEP_BYTES - OVERLAP_BYTES) {
		got = pread(fd, bytes, SEARCH_STEP_BYTES, at);
		for (size_t i = 0; got > 0 && i < COUNT_OF(library->variables); i++) {
			const char *name = library->variables[i];
			if (name && memmem(bytes, (size_t)got, name, strlen(name) - strlen("64")))
				return true;
		}
	}
	return false;
}

// Why the result should have had what a library brings.
struct demand {
	bool by_offer;	    // counts for those that are preloaded; the others need one of:
	bool by_option;	    // the user asked in so many words
	int program_fd;	    // the program is a client; or -1
	const char *mapped; // a process has mapped its file; or NULL
};

static bool is_in_demand(const struct target_library *library, bool is_offered,
			 struct demand demand)
{
	if (is_preloaded(library))
		return is_offered && demand.by_offer;
	return demand.by_option || (demand.mapped && strstr(demand.mapped, library->name)) ||
	       (demand.program_fd >= 0 && holds_client(demand.program_fd, library));
}

// Says what the libraries would have brought, if anything.
static void say_lacking(struct obstacles *obstacles, struct demand demand, const char *subject,
			const char *cause_and_cure)
{
	scoped(buffer) struct buffer list = {0};
	for_each_analysis(analysis) {
		const struct target_library *library = library_of(analysis);
		if (library && library->brings &&
		    is_in_demand(library, obstacles->context->offers[analysis], demand))
			buffer_printf(&list, "%s%s", list.size ? ", and " : "", library->brings);
	}
	if (list.size)
		obstacles_say(obstacles, xasprintf("the result lacks %s, since %s %s",
						   buffer_text(&list), subject, cause_and_cure));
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
	// The loader names no interpreter either, but a program that it is asked to run is dynamic.
	bool is_loader = path_has_name_start(path, "ld-");
	return is_loader || has_interpreter(fd, &header) ? NULL : &STATIC;
}

const char *obstacle_to_libraries(const char *path)
{
	scoped_fd int fd = open_regular(path);
	const struct obstacle *obstacle = obstacle_of(path, fd);
	return obstacle ? obstacle->cause : NULL;
}

static void say_hindered(struct obstacles *obstacles, struct demand demand, const char *subject,
			 const struct obstacle *obstacle)
{
	scoped_free char *why = xasprintf("%s and cannot load Kelvin's libraries; %s",
					  obstacle->cause, obstacle->cure);
	say_lacking(obstacles, demand, subject, why);
}

void obstacles_check_program(struct obstacles *obstacles, const char *path, int fd)
{
	if (obstacles->checked.entries.count == MOST_CHECKED)
		intern_pool_deinit(&obstacles->checked);
	if (obstacles->count == MOST_SENTENCES || !is_new(&obstacles->checked, path))
		return;
	const struct link_context *context = obstacles->context;
	bool is_launch = context->sampling->is_launch, is_expected = context->plan.expects_itt;
	for_each_analysis(analysis) {
		const struct target_library *library = library_of(analysis);
		const char *variable = context->offers[analysis] ? library->variables[0] : NULL;
		if (is_launch && variable && library_yields(library, &context->plan, variable))
			obstacles_say(obstacles,
				      xasprintf("the result lacks %s, since %s names another "
						"collector; unset it",
						library->brings, variable));
	}
	// Of an attach, obstacles_init has told all but what only the program's file shows.
	const struct obstacle *obstacle = is_launch ? obstacle_of(path, fd) : &ATTACHED;
	if (obstacle && (is_launch || !is_expected))
		say_hindered(obstacles, (struct demand){is_launch, is_expected, fd},
			     path_basename(path), obstacle);
}

// `reach` leads to the file that the program knows as `path`.
static void check_path(struct obstacles *obstacles, const char *path, const char *reach)
{
	scoped_fd int fd = path ? open_regular(reach) : -1;
	if (fd >= 0)
		obstacles_check_program(obstacles, path, fd);
}

// The sampler may never see a program that gains privileges, or that ends at once.
void obstacles_init(struct obstacles *obstacles, const struct link_context *context,
		    const char *program)
{
	*obstacles = (struct obstacles){context};
	if (context->sampling->is_launch) {
		check_path(obstacles, program, program);
		return;
	}
	say_hindered(obstacles, (struct demand){true, context->plan.expects_itt, -1}, "the target",
		     &ATTACHED);
	vec_for_each(pid, &context->sampling->roots) {
		scoped_free char *path = procfs_executable(*pid);
		scoped_free char *link = xasprintf("/proc/%d/exe", *pid);
		check_path(obstacles, path, link);
	}
}

// The collector's socket has a name only within its network namespace.
static bool is_in_other_network(pid_t pid)
{
	scoped_free char *network = xasprintf("/proc/%d/ns/net", pid);
	struct stat theirs, ours;
	return stat(network, &theirs) == 0 && stat("/proc/self/ns/net", &ours) == 0 &&
	       theirs.st_ino != ours.st_ino;
}

void obstacles_check_library(struct obstacles *obstacles, const struct live_process *process,
			     const char *path)
{
	if (!path_has_name_start(path, LIBRARY_PREFIX) || process->linked)
		return;
	struct demand demand = {true, false, -1, path};
	if (is_in_other_network(process->account.pid))
		say_lacking(
			obstacles, demand, process->name,
			"cannot reach Kelvin from its network namespace; run Kelvin inside that");
	else if (seccomp_filters_of(process->account.pid) > seccomp_filters_of(getpid()))
		say_lacking(obstacles, demand, process->name,
			    "has a seccomp filter that Kelvin's libraries cannot read; run Kelvin "
			    "under that too");
}

void obstacles_check_board(struct obstacles *obstacles)
{
	const struct board *board = obstacles->context->board;
	if (!board)
		return;
	// A stray write here makes the libraries pause, and leaves no record to show it.
	if (board->origin_ns != obstacles->context->origin_ns || (uint8_t)board->change > 1)
		obstacles_note_damage(obstacles, "the program");
	if (board->omissions & OMITTED_FOR_FILTER)
		obstacles_say(obstacles,
			      xstrdup("the result lacks some of what Kelvin's libraries collect, "
				      "since a seccomp filter might have ended the program over "
				      "their system calls; turn its sandbox off"));
	if (board->omissions & OMITTED_AS_UNREADABLE)
		say_lacking(obstacles, (struct demand){true, false, -1}, "a child",
			    "cannot read Kelvin's libraries from its root folder or as its user; "
			    "install Kelvin where it can");
}

void obstacles_note_damage(struct obstacles *obstacles, const char *program)
{
	obstacles_say(
		obstacles,
		xasprintf(
			"the memory that %s shares with Kelvin was overwritten, so some of what it "
			"recorded is missing or wrong; look for a stray write with "
			"-fsanitize=address",
			program));
}
