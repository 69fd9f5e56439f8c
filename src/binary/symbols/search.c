#include "binary/symbols/search.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "binary/symbols/download.h"
#include "binary/symbols/likeness.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>

// A search for one file. Candidates are offered until one that is of the right build `suffices`;
// one that is only `useful` is held meanwhile.
struct hunt {
	struct file_search *search;
	struct bytes build_id;
	bool (*is_same_without_id)(const struct hunt *, const struct elf_file *);
	bool (*suffices)(const struct elf_file *), (*useful)(const struct elf_file *);
	uint32_t link_checksum;
	struct elf_file *found;
	file_judge *judge; // if not NULL, it alone decides
	void *context;
	bool done;
	unit_test *holds_unit;
	uint64_t unit_id;
};

static bool has_recorded_size_and_time(const struct hunt *hunt, const struct elf_file *file)
{
	const struct file_identity *wanted = hunt->search->wanted;
	struct stat status;
	return fstat(file->fd, &status) == 0 && (uint64_t)status.st_size == wanted->file_bytes &&
	       file_modified_ns(&status) == wanted->modified_ns;
}

static bool has_link_checksum(const struct hunt *hunt, const struct elf_file *file)
{
	return libdeflate_crc32(0, file->bytes.data, file->bytes.size) == hunt->link_checksum;
}

static bool is_same_build(const struct hunt *hunt, const struct elf_file *file)
{
	if (!hunt->build_id.size)
		return hunt->is_same_without_id && hunt->is_same_without_id(hunt, file);
	return bytes_equal(file->build_id, hunt->build_id);
}

// Takes over fd.
static void offer_fd(struct hunt *hunt, int fd, const char *path)
{
	if (hunt->judge) {
		hunt->done = fd >= 0 && hunt->judge(hunt->context, fd);
		close_fd(&fd);
		return;
	}
	scoped(elf_file) struct elf_file file = {0};
	if (!elf_file_open(&file, fd, path))
		return;
	bool suffices = hunt->suffices(&file);
	if (!suffices && (hunt->found->elf || !hunt->useful || !hunt->useful(&file)))
		return;
	if (!is_same_build(hunt, &file)) {
		if (!hunt->search->rejected)
			hunt->search->rejected = xstrdup(path);
		return;
	}
	elf_file_deinit(hunt->found);
	*hunt->found = file;
	file = (struct elf_file){0};
	hunt->done = suffices;
}

__attribute__((format(printf, 2, 3))) static void offer(struct hunt *hunt, const char *format, ...)
{
	if (hunt->done)
		return;
	va_list args;
	va_start(args, format);
	scoped_free char *path = xvasprintf(format, args);
	va_end(args);
	offer_fd(hunt, open_regular(path), path);
}

static void offer_resolved(struct hunt *hunt, const char *reach, const char *path)
{
	scoped_free char *resolved = hunt->done ? NULL : path_in_root(reach, path);
	if (!resolved)
		return;
	scoped_free char *shown =
		xasprintf("%s%s", hunt->search->wanted->root, resolved + strlen(reach));
	offer_fd(hunt, open_regular(resolved), shown);
}

// A path in the target's own root, if it has one. Links there lead to its own files.
__attribute__((format(printf, 2, 3))) static void offer_in_root(struct hunt *hunt,
								const char *format, ...)
{
	const char *root = hunt->search->wanted->root;
	if (!*root)
		return;
	va_list args;
	va_start(args, format);
	scoped_free char *path = xvasprintf(format, args);
	va_end(args);
	vec_for_each(held, &hunt->search->path->roots) {
		if (strcmp(held->name, root) == 0)
			offer_resolved(hunt, held->reach, path);
	}
	offer_resolved(hunt, root, path);
}

// The path that a file which was found has in the target's own root.
static const char *path_inside(const struct file_search *search, const struct elf_file *file)
{
	const char *root = search->wanted->root;
	return file->path + (starts_with(file->path, root) ? strlen(root) : 0);
}

// The files in the user's folders that have the build-id, or else the name.
static void offer_listed(struct hunt *hunt, const char *name)
{
	scoped_free char *id = build_id_text(hunt->build_id);
	vec_for_each(file, &hunt->search->path->files) {
		if ((*id && strcmp(file->build_id, id) == 0) ||
		    strcmp(path_basename(file->path), name) == 0)
			offer(hunt, "%s", file->path);
	}
}

// The last resorts: build-id folders, and then the user's debuginfod servers.
static void offer_by_build_id(struct hunt *hunt, enum download_kind kind)
{
	if (hunt->build_id.size < 2)
		return;
	const struct file_search *search = hunt->search;
	scoped_free char *id = build_id_text(hunt->build_id);
	scoped_free char *name =
		xasprintf("%.2s/%s%s", id, id + 2, kind == DOWNLOAD_DEBUG_FILE ? ".debug" : "");
	vec_for_each(folder, &search->path->folders) {
		offer(hunt, "%s/.build-id/%s", *folder, name);
		offer(hunt, "%s/%s", *folder, name);
		offer(hunt, "%s" SYSTEM_DEBUG_FOLDER "/.build-id/%s", *folder, name);
	}
	offer_in_root(hunt, SYSTEM_DEBUG_FOLDER "/.build-id/%s", name);
	offer(hunt, SYSTEM_DEBUG_FOLDER "/.build-id/%s", name);
	if (hunt->done || search->path->offline)
		return;
	scoped_free char *cached = download(
		kind, hunt->build_id, path_basename(search->wanted->path), search->path->listener);
	if (cached)
		offer(hunt, "%s", cached);
}

static bool fits_recording(const struct hunt *hunt, const struct elf_file *file)
{
	const struct file_identity *wanted = hunt->search->wanted;
	if (!code_has_mapped_size(file, wanted->mapped_bytes))
		return false;
	scoped(elf_image) struct elf_image image;
	elf_image_init_memory(&image, file->bytes);
	scoped(likeness) struct likeness likeness;
	likeness_init(&likeness, &image);
	for (size_t i = 0; i < wanted->offset_count; i++)
		likeness_try(&likeness, wanted->offsets[i]);
	return !likeness_is_refuted(&likeness);
}

static bool is_unchanged_and_fits(const struct hunt *hunt, const struct elf_file *file)
{
	return has_recorded_size_and_time(hunt, file) && fits_recording(hunt, file);
}

// Only where the user has pointed: now, or else when the recording was imported.
static void find_unproven_file(struct file_search *search, struct elf_file *found)
{
	const struct file_identity *wanted = search->wanted;
	struct hunt hunt = {search, {0}, fits_recording, elf_has_code, .found = found};
	vec_for_each(folder, &search->path->folders)
		offer(&hunt, "%s%s", *folder, wanted->path);
	offer_listed(&hunt, path_basename(wanted->path));
	hunt.is_same_without_id = is_unchanged_and_fits;
	offer(&hunt, "%s", wanted->live_path);
}

void find_module_file(struct file_search *search, struct elf_file *found)
{
	const struct file_identity *wanted = search->wanted;
	if (wanted->image.size) {
		struct buffer image = {0};
		buffer_append(&image, wanted->image.data, wanted->image.size);
		elf_file_open_memory(found, &image, wanted->path);
		return;
	}
	if (wanted->mapped_bytes) {
		find_unproven_file(search, found);
		return;
	}
	// Nothing could show a file to be the right one.
	if (!wanted->build_id.size && !wanted->file_bytes)
		return;
	struct hunt hunt = {search, wanted->build_id, has_recorded_size_and_time, elf_has_code,
			    .found = found};
	if (wanted->fd >= 0)
		offer_fd(&hunt, fcntl(wanted->fd, F_DUPFD_CLOEXEC, 0), wanted->path);
	if (!hunt.done)
		offer_fd(&hunt, open_regular(wanted->live_path), wanted->path);
	offer_in_root(&hunt, "%s", wanted->path);
	offer(&hunt, "%s", wanted->path);
	offer_listed(&hunt, path_basename(wanted->path));
	vec_for_each(folder, &search->path->folders)
		offer(&hunt, "%s%s", *folder, wanted->path);
	offer_by_build_id(&hunt, DOWNLOAD_MODULE);
}

// The places where GDB looks for the file that a debug link names.
static void offer_linked(struct hunt *hunt, typeof(offer) *offer_at, const char *top,
			 const char *module, const char *link)
{
	int folder = (int)(path_basename(module) - module);
	offer_at(hunt, "%s%.*s%s", top, folder, module, link);
	offer_at(hunt, "%s%.*s.debug/%s", top, folder, module, link);
	offer_at(hunt, "%s" SYSTEM_DEBUG_FOLDER "%.*s%s", top, folder, module, link);
}

struct debug_link debug_link_parse(struct bytes section)
{
	struct reader in = reader_of(section.data, section.size);
	struct debug_link link = {reader_string(&in)};
	reader_take(&in, in.left % sizeof(link.checksum));
	link.checksum = reader_le32(&in);
	return in.overrun ? (struct debug_link){0} : link;
}

// `found_path` is where the module has turned up, or NULL.
static void offer_debug_files(struct hunt *hunt, const char *link, const char *found_path)
{
	const struct file_identity *wanted = hunt->search->wanted;
	if (!link && !hunt->build_id.size)
		return;
	scoped_free char *usual = xasprintf("%s.debug", path_basename(wanted->path));
	const char *name = link ?: usual;
	offer_listed(hunt, name);
	offer_listed(hunt, path_basename(wanted->path));
	if (!wanted->image.size)
		offer_linked(hunt, *wanted->root ? offer_in_root : offer, "", wanted->path, name);
	if (found_path && !wanted->image.size)
		offer_linked(hunt, offer, "", found_path, name);
	vec_for_each(folder, &hunt->search->path->folders) {
		offer(hunt, "%s/.debug/%s", *folder, name);
		offer_linked(hunt, offer, *folder, wanted->path, name);
	}
	offer_by_build_id(hunt, DOWNLOAD_DEBUG_FILE);
}

void find_debug_file(struct file_search *search, const struct elf_file *module,
		     struct elf_file *found)
{
	struct debug_link link = debug_link_parse(elf_section_named(module, ".gnu_debuglink"));
	struct hunt hunt = {search,
			    module->elf ? module->build_id : search->wanted->build_id,
			    link.name ? has_link_checksum : NULL,
			    .suffices = elf_has_debug_info,
			    .useful = elf_has_symbols,
			    .link_checksum = link.checksum,
			    .found = found};
	offer_debug_files(&hunt, link.name, module->path);
}

void try_debug_files(struct file_search *search, struct debug_link link, file_judge *judge,
		     void *context)
{
	const struct file_identity *wanted = search->wanted;
	struct hunt hunt = {search, wanted->build_id, .judge = judge, .context = context};
	offer_debug_files(&hunt, link.name, wanted->live_path);
}

static bool is_any_file(const struct elf_file *file)
{
	return file->elf;
}

void find_shared_debug_file(struct file_search *search, const struct elf_file *debug,
			    const char *name, struct bytes build_id, struct elf_file *found)
{
	// It may hold nothing but strings.
	struct hunt hunt = {search, build_id, .suffices = is_any_file, .found = found};
	if (*name == '/') {
		offer_in_root(&hunt, "%s", name);
		offer(&hunt, "%s", name);
		vec_for_each(folder, &search->path->folders)
			offer(&hunt, "%s%s", *folder, name);
	} else {
		const char *inside = path_inside(search, debug);
		offer_in_root(&hunt, "%.*s%s", (int)(path_basename(inside) - inside), inside, name);
		// Build-id folders hold links, and the name starts from where they lead.
		scoped_free char *real = realpath(debug->path, NULL);
		const char *path = real ? real : debug->path;
		offer(&hunt, "%.*s%s", (int)(path_basename(path) - path), path, name);
	}
	offer_listed(&hunt, path_basename(name));
	offer_by_build_id(&hunt, DOWNLOAD_DEBUG_FILE);
}

static bool holds_unit(const struct hunt *hunt, const struct elf_file *file)
{
	return hunt->holds_unit(file, hunt->unit_id);
}

static struct hunt hunt_for_unit(struct file_search *search, unit_test *holds, uint64_t unit_id,
				 struct elf_file *found)
{
	return (struct hunt){search,
			     {0},
			     holds_unit,
			     is_any_file,
			     .found = found,
			     .holds_unit = holds,
			     .unit_id = unit_id};
}

static size_t length_without(const char *path, const char *ending)
{
	const char *dot = strrchr(path, '.');
	return dot && strcmp(dot, ending) == 0 ? (size_t)(dot - path) : strlen(path);
}

void find_package_file(struct file_search *search, const struct elf_file *program, unit_test *holds,
		       uint64_t unit_id, struct elf_file *found)
{
	const struct file_identity *wanted = search->wanted;
	struct hunt hunt = hunt_for_unit(search, holds, unit_id, found);
	const char *inside = path_inside(search, program);
	offer_in_root(&hunt, "%s.dwp", inside);
	offer_in_root(&hunt, "%.*s.dwp", (int)length_without(inside, ".debug"), inside);
	// Build-id folders hold links.
	scoped_free char *real = realpath(program->path, NULL);
	const char *const homes[] = {program->path, real ?: program->path};
	for (size_t i = 0; i < COUNT_OF(homes); i++) {
		offer(&hunt, "%s.dwp", homes[i]);
		offer(&hunt, "%.*s.dwp", (int)length_without(homes[i], ".debug"), homes[i]);
	}
	scoped_free char *name = xasprintf("%s.dwp", path_basename(wanted->path));
	offer_linked(&hunt, *wanted->root ? offer_in_root : offer, "", wanted->path, name);
	offer_listed(&hunt, name);
	vec_for_each(folder, &search->path->folders)
		offer_linked(&hunt, offer, *folder, wanted->path, name);
	vec_for_each(file, &search->path->files) {
		if (file->path[length_without(file->path, ".dwp")])
			offer(&hunt, "%s", file->path);
	}
}

void find_split_file(struct file_search *search, const struct elf_file *program,
		     const char *built_as, unit_test *holds, uint64_t unit_id,
		     struct elf_file *found)
{
	struct hunt hunt = hunt_for_unit(search, holds, unit_id, found);
	const char *inside = path_inside(search, program), *name = path_basename(built_as);
	int folder = (int)(path_basename(inside) - inside);
	offer_in_root(&hunt, "%s", built_as);
	offer_in_root(&hunt, "%.*s%s", folder, inside, built_as);
	offer_in_root(&hunt, "%.*s%s", folder, inside, name);
	offer_listed(&hunt, name);
	vec_for_each(top, &search->path->folders)
		offer(&hunt, "%s/%s", *top, built_as);
}
