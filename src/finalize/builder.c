#include "finalize/builder.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"
#include "base/workers.h"
#include "binary/symbols/elf_file.h"
#include "store/result/column.h"

#include <sys/stat.h>

enum {
	// Showing a function unpacks its chunk, and threads pack a chunk each.
	USUAL_CODE_CHUNK_BYTES = 128 << 10,
	MOST_SOURCE_BYTES = 256 << 20,
};

void code_builder_deinit(struct code_builder *builder)
{
	map_deinit(&builder->file_by_path);
	map_deinit(&builder->function_by_key);
	intern_pool_deinit(&builder->keys);
	vec_deinit(&builder->built_ns);
}

static bool is_system_library(const char *path)
{
	static const char *const folders[] = {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"};
	if (starts_with(path_basename(path), "libkelvin-"))
		return true;
	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		if (starts_with(path, folders[i]))
			return strstr(path_basename(path), ".so");
	}
	return false;
}

uint32_t builder_add_module(struct code_builder *builder, const struct code_origin *origin)
{
	static const enum module_type types[] = {
		[TRACE_MODULE_FILE] = MODULE_FILE,
		[TRACE_MODULE_IMAGE] = MODULE_VDSO,
		[TRACE_MODULE_KERNEL] = MODULE_KERNEL,
		[TRACE_MODULE_DYNAMIC] = MODULE_DYNAMIC,
	};
	struct profile *profile = builder->profile;
	enum module_type type = types[origin->module.type];
	const char *path = type == MODULE_DYNAMIC ? "" : origin->module.path;
	scoped_free char *build_id = build_id_text(origin->module.build_id);
	struct module module = {
		.name = profile_text(profile, type == MODULE_DYNAMIC ? "[Dynamic code]"
								     : path_basename(path)),
		.path = profile_text(profile, path),
		.build_id = profile_text(profile, build_id),
		.rejected_path = profile_text(profile, ""),
		.type = type,
		.is_system =
			type == MODULE_KERNEL || type == MODULE_VDSO || is_system_library(path),
	};
	builder->module_built_ns = origin->module.modified_ns;
	return (uint32_t)vec_push(&builder->profile->modules, module);
}

// Paths are interned by those who give them, so most lookups need only their address.
uint32_t builder_source_file(struct code_builder *builder, const char *path)
{
	struct profile *profile = builder->profile;
	uint32_t file = *path ? map_get(&builder->file_by_path, (uintptr_t)path) : 0;
	if (file != MAP_NONE)
		return file;
	const char *own = profile_text(profile, path);
	file = map_intern(&builder->file_by_path, (uintptr_t)own,
			  (uint32_t)profile->source_files.count);
	map_put(&builder->file_by_path, (uintptr_t)path, file);
	if (file == profile->source_files.count) {
		vec_push(&profile->source_files, (struct source_file){own});
		vec_resize(&builder->built_ns, profile->source_files.count);
		builder->built_ns.items[file] = builder->module_built_ns;
	}
	return file;
}

uint32_t builder_function(struct code_builder *builder, uint32_t module, enum function_type type,
			  const struct source_function *function, uint64_t start)
{
	struct profile *profile = builder->profile;
	uint32_t file = builder_source_file(builder, function->file);
	const char *identity = *function->identity ? function->identity : function->full_name;
	const uint64_t key[] = {map_pair(module, file), function->line,
				*function->identity ? 0 : start,
				intern_bytes(&builder->keys, identity, strlen(identity))};
	return vec_intern(&profile->functions, &builder->function_by_key,
			  intern_bytes(&builder->keys, key, sizeof(key)),
			  (struct function){profile_text(profile, function->name),
					    profile_text(profile, function->full_name), module,
					    type, file, function->line, start});
}

uint32_t builder_add_scope(struct code_builder *builder, struct scope scope)
{
	scope.vectorization = profile_text(builder->profile, scope.vectorization);
	return (uint32_t)vec_push(&builder->profile->scopes, scope);
}

uint32_t builder_add_module_scope(struct code_builder *builder, uint32_t module)
{
	const char *name = builder->profile->modules.items[module].name;
	scoped_free char *bracketed = *name == '[' ? xstrdup(name) : xasprintf("[%s]", name);
	struct source_function function = {bracketed, bracketed, "", 0, ""};
	return builder_add_scope(
		builder,
		(struct scope){NO_INDEX, SCOPE_FUNCTION,
			       builder_function(builder, module, FUNCTION_UNNAMED, &function, 0)});
}

// Chunks hold their plain bytes until builder_finish.
void builder_keep_code(struct code_builder *builder, uint32_t function, uint64_t start,
		       const struct code_listing *listing)
{
	struct profile *profile = builder->profile;
	if (!profile->code_chunks.count ||
	    vec_last(&profile->code_chunks).packed.size >= USUAL_CODE_CHUNK_BYTES)
		vec_push(&profile->code_chunks, (struct code_chunk){0});
	struct buffer *plain = &vec_last(&profile->code_chunks).packed;
	struct code_range range = {function,
				   start,
				   (uint32_t)listing->bytes.size,
				   (uint32_t)profile->code_chunks.count - 1,
				   (uint32_t)plain->size,
				   (uint32_t)listing->targets.count};
	code_listing_encode(listing, start, plain);
	if (plain->size <= CODE_CHUNK_MOST_BYTES)
		vec_push(&profile->code_ranges, range);
	else
		plain->size = range.offset;
}

static void pack_code(void *context)
{
	struct code_chunk *chunk = context;
	scoped(buffer) struct buffer plain = chunk->packed;
	chunk->packed = (struct buffer){0};
	pack_bytes(&plain, &chunk->packed);
}

static void note_source_files(void *context)
{
	struct code_builder *builder = context;
	scoped(buffer) struct buffer content = {0};
	for (size_t i = 1; i < builder->profile->source_files.count; i++) {
		struct source_file *file = &builder->profile->source_files.items[i];
		// A relative path is from some other machine's build, and /proc's files have no
		// size.
		scoped_fd int fd =
			*file->path == '/' && !file->content_hash ? open_regular(file->path) : -1;
		struct stat status;
		content.size = 0;
		if (fd < 0 || fstat(fd, &status) || !status.st_size ||
		    status.st_size > MOST_SOURCE_BYTES ||
		    read_to_end(fd, MOST_SOURCE_BYTES, &content))
			continue;
		uint64_t built_ns = builder->built_ns.items[i];
		file->content_hash = source_content_hash(content.data, content.size);
		file->newer_than_build = built_ns && file_modified_ns(&status) > built_ns;
	}
}

void builder_finish(struct code_builder *builder)
{
	scoped(workers) struct workers workers = WORKERS_INIT;
	workers_add(&workers, note_source_files, builder);
	vec_for_each(chunk, &builder->profile->code_chunks)
		workers_add(&workers, pack_code, chunk);
	workers_run(&workers);
}
