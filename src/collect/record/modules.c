#include "collect/record/modules.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/os/container.h"
#include "collect/os/vdso.h"
#include "collect/record/roots.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <xxhash.h>

// Copies leave this part of the descriptors to finalization.
enum { FINALIZING_FRACTION = 8 };

void modules_init(struct modules *modules, struct trace_writer *trace,
		  const struct unwind_arch *arch)
{
	*modules = (struct modules){trace, arch};
	vec_push(&modules->fds, -1);
	vec_push(&modules->by_id, NULL);
}

static void read_debug_frame(void *context, struct buffer *section)
{
	const struct code_module *module = context;
	const struct debug_frame_source *source = &module->owner->debug_frames;
	struct sought_rules sought = {&module->image, module->path, module->live_path, module->root,
				      module->owner->roots};
	source->find(source->search, &sought, section);
}

void module_init_table(struct code_module *module, const struct modules *owner)
{
	module->owner = owner;
	unwind_table_init(&module->table, owner->arch, &module->image);
	module->table.read_debug = owner->debug_frames.find ? read_debug_frame : NULL;
	module->table.owner = module;
}

void module_free(struct code_module *module)
{
	unwind_table_deinit(&module->table);
	elf_image_deinit(&module->image);
	close_fd(&module->image.fd);
	buffer_deinit(&module->copy);
	free(module->path);
	free(module->live_path);
	free(module->root);
	free(module);
}

void modules_deinit(struct modules *modules)
{
	vec_for_each(module, &modules->all)
		module_free(*module);
	vec_deinit(&modules->all);
	vec_deinit(&modules->by_id);
	vec_deinit(&modules->free_ids);
	vec_deinit(&modules->fds);
	vec_for_each(root, &modules->roots)
		held_root_deinit(root);
	vec_deinit(&modules->roots);
	map_deinit(&modules->by_key);
}

static uint64_t key_of(const char *path, uint64_t salt)
{
	return XXH3_64bits_withSeed(path, strlen(path), salt);
}

static struct code_module *find(const struct modules *modules, uint64_t key)
{
	uint32_t index = map_get(&modules->by_key, key);
	return index == MAP_NONE ? NULL : modules->all.items[index];
}

static struct code_module *add(struct modules *modules, enum trace_module_type type,
			       const char *path, uint64_t key)
{
	struct code_module *module = xmalloc(sizeof(*module));
	*module = (struct code_module){type, .path = xstrdup(path), .key = key, .image.fd = -1};
	module_init_table(module, modules);
	map_put(&modules->by_key, key, (uint32_t)vec_push(&modules->all, module));
	return module;
}

struct code_module *modules_named(struct modules *modules, enum trace_module_type type,
				  const char *name)
{
	uint64_t key = key_of(name, type);
	struct code_module *module = type == TRACE_MODULE_DYNAMIC ? NULL : find(modules, key);
	return module ? module : add(modules, type, name, key);
}

static struct code_module *open_vdso(struct modules *modules)
{
	struct code_module *module = modules_named(modules, TRACE_MODULE_IMAGE, VDSO_NAME);
	struct bytes own = vdso_of_own_process();
	if (own.size && !module->image.size)
		elf_image_init_memory(&module->image, own);
	return module;
}

// A process can write to its own, so each is known by its contents. Takes over the buffer.
static struct code_module *adopt_vdso_32(struct modules *modules, struct buffer *image)
{
	uint64_t key = key_of(VDSO_32_NAME, XXH3_64bits(image->data, image->size));
	struct code_module *module = find(modules, key);
	if (module)
		return module;
	module = add(modules, TRACE_MODULE_IMAGE, VDSO_32_NAME, key);
	module->copy = *image;
	*image = (struct buffer){0};
	elf_image_init_memory(&module->image, (struct bytes){module->copy.data, module->copy.size});
	module->table.arch = unwind_mode_of(modules->arch, module->image.machine);
	return module;
}

// The thread is 0 if there is none to read.
static struct code_module *open_vdso_32(struct modules *modules, pid_t tid,
					const struct mapping_event *mapping)
{
	scoped(buffer) struct buffer image = {0};
	if (tid && vdso_read_32(tid, mapping->start, mapping->end, &image))
		return adopt_vdso_32(modules, &image);
	if (!modules->usual_vdso_32) {
		vdso_ask_32(&image);
		modules->usual_vdso_32 = adopt_vdso_32(modules, &image);
	}
	return modules->usual_vdso_32;
}

// Takes the file at `path` if it has the mapping's inode. Stacked file systems report other inodes
// than they map, so one that has not changed since `unchanged_since_ns` (wall time) will also do.
static bool try_file(struct code_module *module, const char *path, uint64_t inode,
		     int64_t unchanged_since_ns)
{
	scoped_fd int fd = open_regular(path);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) ||
	    (status.st_ino != inode &&
	     status.st_ctim.tv_sec * NS_PER_SECOND + status.st_ctim.tv_nsec >= unchanged_since_ns))
		return false;
	module->modified_ns = file_modified_ns(&status);
	module->live_path = xstrdup(path);
	elf_image_init_file(&module->image, take_fd(&fd));
	return true;
}

// /proc/PID/maps spells a path from the top of the mounts, which a chroot leaves outside the root.
static bool try_without_root_folder(struct code_module *module, const char *root, uint64_t inode)
{
	char folder[PATH_MAX] = {0};
	ssize_t length = readlink(root, folder, sizeof(folder) - 1);
	if (length < 2 || !starts_with(module->path, folder) || module->path[length] != '/')
		return false;
	scoped_free char *rooted = xasprintf("%s%s", root, module->path + length);
	if (!try_file(module, rooted, inode, 0))
		return false;
	if (access(module->path, F_OK))
		memmove(module->path, module->path + length, strlen(module->path + length) + 1);
	return true;
}

// For a process that has ended before its mappings are heard of.
static void try_held_roots(struct code_module *module, const struct held_roots *roots,
			   uint64_t inode)
{
	vec_for_each(root, roots) {
		scoped_free char *path = path_in_root(root->reach, module->path);
		if (!path || !try_file(module, path, inode, 0))
			continue;
		free(module->live_path);
		module->live_path = xasprintf("%s%s", root->name, module->path);
		module->root = xstrdup(root->name);
		return;
	}
}

static void open_file(struct modules *modules, struct code_module *module, pid_t tid,
		      const struct mapping_event *mapping, int64_t time_ns)
{
	bool is_deleted = procfs_cut_deleted_mark(module->path);
	int64_t mapped_at_ns = clock_read_ns(CLOCK_REALTIME) - (monotonic_ns() - time_ns);
	scoped_free char *root = xasprintf("/proc/%d/root", tid);
	scoped_free char *rooted = xasprintf("%s%s", root, module->path);
	scoped_free char *program = xasprintf("/proc/%d/exe", tid);
	scoped_free char *mapped = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
					     mapping->start, mapping->end);
	// Each way in fails somewhere: in a container, once the file is deleted, or without root.
	uint64_t inode = mapping->inode;
	bool is_open = try_file(module, rooted, inode, 0) ||
		       try_without_root_folder(module, root, inode) ||
		       try_file(module, module->path, inode, 0) ||
		       try_file(module, program, inode, 0) || try_file(module, mapped, inode, 0) ||
		       (!is_deleted && try_file(module, rooted, inode, mapped_at_ns));
	module->root = roots_meet(&modules->roots, tid);
	if (is_open || module->root)
		return;
	struct task_status status;
	module->is_hidden = access(root, F_OK) && errno == EACCES &&
			    procfs_status(tid, tid, &status) && !status.is_exiting;
	if (!module->is_hidden)
		try_held_roots(module, &modules->roots, inode);
}

static bool is_unchanged(const struct code_module *module, const struct stat *status)
{
	return (uint64_t)status->st_size == module->image.size &&
	       file_modified_ns(status) == module->modified_ns;
}

static bool is_at(const struct code_module *module, const char *path)
{
	struct stat status;
	return path && stat(path, &status) == 0 && is_unchanged(module, &status);
}

// Whether the file was rewritten in place since it was opened, which keeps its inode.
static bool is_outdated(const struct code_module *module, pid_t tid, uint64_t inode)
{
	struct stat status;
	if (!module->image.pinned)
		return fstat(module->image.fd, &status) == 0 && !is_unchanged(module, &status);
	scoped_free char *rooted = xasprintf("/proc/%d/root%s", tid, module->path);
	return (stat(rooted, &status) == 0 || stat(module->path, &status) == 0) &&
	       status.st_ino == inode && !is_unchanged(module, &status);
}

// The kernel gives out the lowest number that is free, so a high one shows that all below are
// taken.
void module_spare_descriptor(struct code_module *module)
{
	struct elf_image *image = &module->image;
	if (image->fd >= 0 && image->fd >= getdtablesize() / 2 && elf_image_pin(image))
		close_fd(&image->fd);
}

static const char *path_to(const struct code_module *module)
{
	if (is_at(module, module->live_path))
		return module->live_path;
	return is_at(module, module->path) ? module->path : NULL;
}

bool module_is_in_place(const struct code_module *module)
{
	return is_at(module, module->path);
}

static int copy_pinned(const struct code_module *module)
{
	scoped_fd int fd = memfd_create("module", MFD_CLOEXEC);
	// A file without a build-id is known by its time.
	struct timespec time = timespec_of((int64_t)module->modified_ns);
	if (fd < 0 || write_all(fd, module->image.pinned, module->image.size) ||
	    futimens(fd, (struct timespec[]){time, time}) || lseek(fd, 0, SEEK_SET))
		return -1;
	return take_fd(&fd);
}

int module_open_file(const struct code_module *module)
{
	if (!module->image.pinned)
		return fcntl(module->image.fd, F_DUPFD_CLOEXEC, 0);
	const char *path = path_to(module);
	return path ? open_regular(path) : copy_pinned(module);
}

int modules_open_file_of(const struct modules *modules, uint64_t id)
{
	const struct code_module *module =
		id < modules->by_id.count ? modules->by_id.items[id] : NULL;
	return module ? module_open_file(module) : -1;
}

// INT_MAX if there is none.
static int next_descriptor(void)
{
	scoped_fd int fd = open("/", O_PATH | O_CLOEXEC);
	return fd < 0 ? INT_MAX : fd;
}

bool modules_is_anonymous(const char *path)
{
	return *path != '/' || starts_with(path, "//anon") || starts_with(path, "/dev/zero") ||
	       starts_with(path, "/anon_hugepage") || starts_with(path, "/SYSV");
}

struct code_module *modules_open(struct modules *modules, pid_t tid,
				 const struct mapping_event *mapping, int64_t time_ns)
{
	if (strcmp(mapping->path, VDSO_NAME) == 0)
		return mapping->start > UINT32_MAX ? open_vdso(modules)
						   : open_vdso_32(modules, tid, mapping);
	if (modules_is_anonymous(mapping->path))
		return NULL;

	uint64_t key = key_of(mapping->path, hash_u64(mapping->device) + mapping->inode);
	struct code_module *module = find(modules, key);
	if (!module || is_outdated(module, tid, mapping->inode)) {
		module = add(modules, TRACE_MODULE_FILE, mapping->path, key);
		open_file(modules, module, tid, mapping, time_ns);
		module->table.arch = unwind_mode_of(modules->arch, module->image.machine);
		modules->unopened += module->image.fd < 0 && next_descriptor() == INT_MAX;
		modules->missed += module->image.fd < 0;
		module_spare_descriptor(module);
	}
	// JIT compilers map a memory file twice, to write it and to run it.
	return starts_with(mapping->path, "/memfd:") && !module->image.machine ? NULL : module;
}

static void give_id(struct modules *modules, struct code_module *module)
{
	if (!modules->free_ids.count) {
		vec_push(&modules->free_ids, (uint32_t)modules->fds.count);
		vec_push(&modules->fds, -1);
		vec_push(&modules->by_id, NULL);
	}
	module->id = modules->free_ids.items[--modules->free_ids.count];
	modules->fds.items[module->id] = module->image.fd;
	modules->by_id.items[module->id] = module;
}

static void take_id_back(struct modules *modules, const struct code_module *module)
{
	modules->fds.items[module->id] = -1;
	modules->by_id.items[module->id] = NULL;
	vec_push(&modules->free_ids, module->id);
}

uint32_t module_id(struct modules *modules, struct code_module *module)
{
	if (module->is_defined)
		return module->id;
	const struct elf_image *image = &module->image;
	// Reports on the running result reach a file that has gone since through the collector.
	scoped_free char *held = module->id && image->fd >= 0 && !path_to(module)
					 ? xasprintf("/proc/%d/fd/%d", getpid(), image->fd)
					 : NULL;
	if (!module->id)
		give_id(modules, module);
	module->is_defined = true;
	module->segment = modules->segment;
	struct trace_module record = {
		.id = module->id,
		.type = module->type,
		.path = module->path,
		.live_path = held ?: module->live_path,
		.root = module->root,
		.build_id = {image->build_id, module->mapped_bytes ? 0 : image->build_id_bytes},
		.file_bytes = image->size,
		.modified_ns = module->modified_ns,
		.image = image->memory,
		.mapped_bytes = module->mapped_bytes,
	};
	trace_write(modules->trace, &(struct trace_record){TRACE_MODULE, .module = record});
	return module->id;
}

static bool is_root_of_any(const struct modules *modules, const struct held_root *root)
{
	vec_for_each(module, &modules->all) {
		if ((*module)->root && strcmp((*module)->root, root->name) == 0)
			return true;
	}
	return false;
}

static void sweep_roots(struct modules *modules)
{
	size_t kept = 0;
	vec_for_each(root, &modules->roots) {
		if (is_root_of_any(modules, root))
			modules->roots.items[kept++] = *root;
		else
			held_root_deinit(root);
	}
	modules->roots.count = kept;
}

void modules_follow_sweep(struct modules *modules)
{
	vec_for_each(module, &modules->all)
		(*module)->is_defined = (*module)->id && (*module)->type != TRACE_MODULE_FILE &&
					trace_has_kept(modules->trace, TRACE_MODULE, (*module)->id);
}

void modules_begin_segment(struct modules *modules, size_t left_behind)
{
	modules->segment++;
	modules->oldest_segment += left_behind;
	vec_for_each(module, &modules->all) {
		if ((*module)->id && trace_has_kept(modules->trace, TRACE_MODULE, (*module)->id))
			(*module)->segment = modules->segment;
	}
}

// The kernel's and the vDSOs are few, and others point to them.
static bool is_needed(const struct modules *modules, const struct code_module *module)
{
	return module->has_frames || module->is_mapped || module->type == TRACE_MODULE_KERNEL ||
	       module->type == TRACE_MODULE_IMAGE ||
	       (module->id && module->segment >= modules->oldest_segment);
}

void modules_sweep(struct modules *modules)
{
	size_t kept = 0;
	map_deinit(&modules->by_key);
	vec_for_each(entry, &modules->all) {
		struct code_module *module = *entry;
		if (!is_needed(modules, module)) {
			if (module->id)
				take_id_back(modules, module);
			module_free(module);
			continue;
		}
		module->is_mapped = false;
		map_put(&modules->by_key, module->key, (uint32_t)kept);
		modules->all.items[kept++] = module;
	}
	modules->all.count = kept;
	sweep_roots(modules);
}

// A file that is still in its place gives up its descriptor to one that is gone.
static bool make_room(struct modules *modules, size_t *next)
{
	for (; *next < modules->by_id.count; ++*next) {
		struct code_module *module = modules->by_id.items[*next];
		if (module && module->image.fd >= 0 && is_at(module, module->path) &&
		    elf_image_pin(&module->image)) {
			close_fd(&module->image.fd);
			modules->fds.items[*next] = -1;
			return true;
		}
	}
	return false;
}

// CAP_PERFMON allows samples of another user's process, but no look into its root.
static void warn_of_hidden_files(const struct modules *modules, const struct listener *listener)
{
	vec_for_each(module, &modules->all) {
		if (!(*module)->is_hidden || !((*module)->has_frames || (*module)->id))
			continue;
		scoped_free char *capability = cure_by_holding("SYS_PTRACE");
		tell(listener, MESSAGE_WARNING,
		     "Kelvin may not read the target's files, such as %s, so their code has no "
		     "names and cuts stacks; %s",
		     (*module)->path, is_contained() ? capability : "run Kelvin with sudo");
		return;
	}
}

void modules_finish(struct modules *modules, const struct listener *listener)
{
	warn_of_hidden_files(modules, listener);
	int limit = getdtablesize();
	uint32_t gone = 0;
	for (size_t id = 1, next = 1; id < modules->by_id.count; id++) {
		struct code_module *module = modules->by_id.items[id];
		if (!module || !module->image.pinned || is_at(module, module->path))
			continue;
		if (next_descriptor() < limit - limit / FINALIZING_FRACTION ||
		    make_room(modules, &next))
			modules->fds.items[id] = module->image.fd = module_open_file(module);
		gone += module->image.fd < 0;
	}
	if (gone || modules->unopened)
		tell(listener, MESSAGE_WARNING,
		     "too few descriptors to hold %" PRIu32
		     " of the program's files, whose code has no "
		     "names%s; raise the hard limit of %d with 'ulimit -Hn' as root",
		     gone + modules->unopened, modules->unopened ? " and cuts stacks" : "", limit);
}
