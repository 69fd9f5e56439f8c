#include "collect/import/files.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/symbols/likeness.h"

#include <fcntl.h>

struct recorded_file {
	struct code_module module;
	struct inode_identity inode;
	struct recorded_id id;
	uint64_t mapped_bytes;	  // the first time
	struct likeness likeness; // of a file that the user gave
	bool was_sought;
};
_Static_assert(offsetof(struct recorded_file, module) == 0, "a module is taken for its file");

void recorded_files_deinit(struct recorded_files *files)
{
	vec_for_each(file, &files->all) {
		likeness_deinit(&(*file)->likeness);
		module_free(&(*file)->module);
	}
	vec_deinit(&files->all);
	intern_pool_deinit(&files->identities);
	search_path_deinit(&files->search);
}

struct code_module *recorded_files_add(struct recorded_files *files,
				       const struct perf_mapping *mapping)
{
	bool is_vdso = strcmp(mapping->path, VDSO_NAME) == 0;
	if (!is_vdso &&
	    (modules_is_anonymous(mapping->path) || starts_with(mapping->path, "/memfd:")))
		return NULL;
	const char *path = is_vdso && mapping->start <= UINT32_MAX ? VDSO_32_NAME : mapping->path;
	scoped(buffer) struct buffer identity = {0};
	buffer_append(&identity, &mapping->inode, sizeof(mapping->inode));
	buffer_append(&identity, &mapping->id, sizeof(mapping->id));
	buffer_append(&identity, path, strlen(path));
	uint32_t number = intern_bytes(&files->identities, identity.data, identity.size);
	if (number == files->all.count) {
		struct recorded_file file = {{is_vdso ? TRACE_MODULE_IMAGE : TRACE_MODULE_FILE,
					      .path = xstrdup(path), .image.fd = -1},
					     mapping->inode,
					     mapping->id,
					     mapping->end - mapping->start};
		vec_push(&files->all, xmemdup(&file, sizeof(file)));
	}
	return &files->all.items[number]->module;
}

char *recorded_files_find_cached(const struct recorded_files *files, const struct recorded_id *id,
				 const char *name)
{
	scoped_free char *text = build_id_text(recorded_id_bytes(id));
	scoped_free char *cache = xasprintf("%s/.debug", getenv("HOME") ?: "");
	size_t count = files->search.folders.count;
	for (size_t i = 0; id->size > 1 && i <= count; i++) {
		scoped_free char *path = xasprintf(
			"%s/.build-id/%.2s/%s/%s",
			i < count ? files->search.folders.items[i] : cache, text, text + 2, name);
		scoped_fd int fd = open_regular(path);
		if (fd >= 0)
			return take_pointer(&path);
	}
	return NULL;
}

// Takes over fd.
static void adopt(struct code_module *module, int fd, const char *path)
{
	struct stat status;
	elf_image_init_file(&module->image, fd);
	module->live_path = realpath(path, NULL);
	module->modified_ns = fstat(fd, &status) ? 0 : file_modified_ns(&status);
	module_spare_descriptor(module);
}

static void find_by_build_id(struct recorded_files *files, struct recorded_file *file)
{
	struct code_module *module = &file->module;
	struct bytes id = recorded_id_bytes(&file->id);
	scoped_free char *cached = recorded_files_find_cached(
		files, &file->id, module->type == TRACE_MODULE_IMAGE ? "vdso" : "elf");
	struct file_identity wanted = {module->path, "", "", -1, id};
	struct file_search search = {&files->search, &wanted};
	scoped(elf_file) struct elf_file found = {0};
	find_module_file(&search, &found);
	free(search.rejected);
	if (!found.elf && cached && elf_file_open(&found, open_regular(cached), cached) &&
	    !bytes_equal(found.build_id, id))
		return;
	if (found.elf)
		adopt(module, fcntl(found.fd, F_DUPFD_CLOEXEC, 0), found.path);
}

static bool find_by_inode(struct recorded_files *files, struct recorded_file *file)
{
	const char *path = file->module.path;
	scoped_fd int fd = open_regular(path);
	if (fd < 0 || !provenance_is_same_file(files->provenance, fd, &file->inode))
		return false;
	adopt(&file->module, take_fd(&fd), path);
	return true;
}

static void find_among_given(struct recorded_files *files, struct recorded_file *file)
{
	struct code_module *module = &file->module;
	module->mapped_bytes = file->mapped_bytes;
	struct file_identity wanted = {module->path, "", "", -1,
				       .mapped_bytes = file->mapped_bytes};
	struct file_search search = {&files->search, &wanted};
	scoped(elf_file) struct elf_file found = {0};
	find_module_file(&search, &found);
	free(search.rejected);
	if (found.elf) {
		adopt(module, fcntl(found.fd, F_DUPFD_CLOEXEC, 0), found.path);
		likeness_init(&file->likeness, &module->image);
	}
	struct file_tally *tally = found.elf ? &files->given : &files->unproven;
	if (!tally->count++)
		tally->first_path = module->path;
}

static bool take_own_vdso(struct recorded_files *files, struct recorded_file *file)
{
	if (file->module.type != TRACE_MODULE_IMAGE)
		return false;
	bool is_32_bit = strcmp(file->module.path, VDSO_32_NAME) == 0;
	struct mapping_event event = {is_32_bit ? 0 : UINT64_MAX, .path = VDSO_NAME};
	const struct elf_image *own = &modules_open(files->modules, 0, &event, 0)->image;
	bool is_same = file->id.size
			       ? bytes_equal(recorded_id_bytes(&file->id),
					     (struct bytes){own->build_id, own->build_id_bytes})
			       : provenance_is_this_boot(files->provenance);
	if (is_same)
		elf_image_init_memory(&file->module.image, own->memory);
	return is_same;
}

void recorded_files_find(struct recorded_files *files, struct code_module *module)
{
	struct recorded_file *file = (struct recorded_file *)module;
	if (module->type > TRACE_MODULE_IMAGE || file->was_sought)
		return;
	file->was_sought = true;
	// perf makes its table at the end, from whatever files have those paths by then.
	if (!file->id.size &&
	    !provenance_was_replaced(files->provenance, module->path, &file->inode))
		file->id = recorded_facts_build_id(files->facts, module->path);
	procfs_cut_deleted_mark(module->path);
	module_init_table(module, files->modules);
	bool is_own_vdso = take_own_vdso(files, file);
	if (file->id.size && !is_own_vdso) {
		find_by_build_id(files, file);
		// Also if it is missing, so that a later search can tell the right file.
		memcpy(module->image.build_id, file->id.bytes, file->id.size);
		module->image.build_id_bytes = file->id.size;
	} else if (module->type == TRACE_MODULE_FILE && !find_by_inode(files, file)) {
		find_among_given(files, file);
	}
	module->table.arch = unwind_mode_of(files->modules->arch, module->image.machine);
}

void recorded_file_test(struct code_module *module, uint64_t offset)
{
	if (module->mapped_bytes && !module_lacks_code(module))
		likeness_try(&((struct recorded_file *)module)->likeness, offset);
}

bool module_lacks_code(const struct code_module *module)
{
	if (module->mapped_bytes &&
	    likeness_is_refuted(&((const struct recorded_file *)module)->likeness))
		return true;
	return module->type <= TRACE_MODULE_IMAGE &&
	       (!module->table.arch || module->image.machine != module->table.arch->machine);
}
