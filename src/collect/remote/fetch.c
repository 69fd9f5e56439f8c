#include "collect/remote/fetch.h"

#include "base/cleanup.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <xxhash.h>

enum { MOST_BUILD_ID_BYTES = 64 };

static void fetch_deinit(struct fetch *fetch)
{
	if (fetch->draft)
		unlink(fetch->draft);
	close_fd(&fetch->fd);
	free(fetch->path);
	free(fetch->cached);
	free(fetch->draft);
}

void fetches_deinit(struct fetches *fetches)
{
	vec_for_each(fetch, &fetches->all)
		fetch_deinit(fetch);
	vec_for_each(claim, &fetches->claims)
		free(claim->path);
	vec_deinit(&fetches->claims);
	vec_deinit(&fetches->all);
	search_path_deinit(&fetches->search);
	// Its own files stay, since the result may not have been finalized yet.
	file_cache_trim(&fetches->cache, 0);
	file_cache_deinit(&fetches->cache);
}

// A copy that is smaller than the target's and has no debug information was stripped further.
static bool has_equal_copy(const struct fetches *fetches, const struct trace_module *module,
			   const char *first_place)
{
	struct file_identity wanted = {module->path,
				       first_place,
				       "",
				       -1,
				       .build_id = module->build_id,
				       .file_bytes = module->file_bytes,
				       .modified_ns = module->modified_ns};
	struct file_search search = {&fetches->search, &wanted};
	scoped(elf_file) struct elf_file found = {0};
	find_module_file(&search, &found);
	free(search.rejected);
	return found.elf && (found.bytes.size >= module->file_bytes || elf_has_debug_info(&found));
}

// NULL for a user without a home. Stripped and whole files share a build-id, but not a size.
static char *cache_path(const struct file_cache *cache, const char *host,
			const struct trace_module *module)
{
	if (!cache->folder)
		return NULL;
	scoped_free char *place = xasprintf("%s:%s", host, module->path);
	scoped_free char *key =
		module->build_id.size && module->build_id.size <= MOST_BUILD_ID_BYTES
			? build_id_text(module->build_id)
			: xasprintf("%016" PRIx64, XXH3_64bits_withSeed(place, strlen(place),
									module->modified_ns));
	return xasprintf("%s/%s-%" PRIu64, cache->folder, key, module->file_bytes);
}

static bool is_cached_or_coming(const struct fetches *fetches, const char *cached,
				const struct trace_module *module)
{
	vec_for_each(fetch, &fetches->all) {
		if (fetch->draft && strcmp(fetch->cached, cached) == 0)
			return true;
	}
	struct stat status;
	return stat(cached, &status) == 0 && (uint64_t)status.st_size == module->file_bytes &&
	       (!module->build_id.size || has_equal_copy(fetches, module, cached));
}

// A file takes its name in the cache only once it is whole, since other collections may look there.
static void open_draft(struct fetch *fetch, const char *cached)
{
	scoped_free char *draft = xasprintf("%s.XXXXXX", cached);
	fetch->fd = mkostemp(draft, O_CLOEXEC);
	if (fetch->fd < 0)
		return;
	fetch->cached = xstrdup(cached);
	fetch->draft = take_pointer(&draft);
}

static uint64_t bytes_to_come(const struct fetches *fetches)
{
	uint64_t bytes = 0;
	vec_for_each(fetch, &fetches->all) {
		if (fetch->draft && !fetch->has_ended && fetch->bytes < fetch->wanted_bytes)
			bytes += fetch->wanted_bytes - fetch->bytes;
	}
	return bytes;
}

bool fetches_need(struct fetches *fetches, const char *copy)
{
	vec_for_each(claim, &fetches->claims) {
		if (strcmp(claim->path, copy) == 0) {
			claim->needed_until_ns = 0;
			return true;
		}
	}
	return starts_with(copy, "/proc/"); // a memory file
}

static void claim_copy(struct fetches *fetches, const char *cached)
{
	file_cache_claim(&fetches->cache, path_basename(cached));
	if (!fetches_need(fetches, cached))
		vec_push(&fetches->claims, (struct claim){xstrdup(cached)});
}

// False while it is still on its way.
static bool forget_fetches_of(struct fetches *fetches, const char *cached)
{
	for (size_t i = fetches->all.count; i--;) {
		struct fetch *fetch = &fetches->all.items[i];
		if (!fetch->cached || strcmp(fetch->cached, cached) != 0)
			continue;
		if (!fetch->has_ended)
			return false;
		fetch_deinit(fetch);
		*fetch = fetches->all.items[--fetches->all.count];
	}
	return true;
}

void fetches_begin_segment(struct fetches *fetches, uint64_t time_ns)
{
	for (size_t i = fetches->claims.count; i--;) {
		struct claim *claim = &fetches->claims.items[i];
		claim->needed_until_ns = claim->needed_until_ns ?: time_ns;
		if (time_ns - claim->needed_until_ns <= fetches->window_ns ||
		    !forget_fetches_of(fetches, claim->path))
			continue;
		file_cache_release(&fetches->cache, path_basename(claim->path));
		free(claim->path);
		*claim = fetches->claims.items[--fetches->claims.count];
	}
}

char *fetches_meet(struct fetches *fetches, struct wire *wire, const char *host,
		   const struct trace_module *module)
{
	if (module->type != TRACE_MODULE_FILE || !module->file_bytes ||
	    has_equal_copy(fetches, module, ""))
		return NULL;
	scoped_free char *cached = cache_path(&fetches->cache, host, module);
	if (cached)
		claim_copy(fetches, cached);
	if (cached && is_cached_or_coming(fetches, cached, module))
		return take_pointer(&cached);

	struct fetch fetch = {module->id, -1, xstrdup(module->path),
			      .wanted_bytes = module->file_bytes,
			      .modified_ns = module->modified_ns};
	if (cached)
		open_draft(&fetch, cached);
	if (!fetch.cached && !fetches->has_warned_of_cache)
		tell(fetches->listener, MESSAGE_WARNING,
		     "the target's files cannot be cached, so only this run can resolve their "
		     "symbols; set XDG_CACHE_HOME to a folder that you can write");
	fetches->has_warned_of_cache |= !fetch.cached;
	if (!fetch.cached)
		fetch.fd = memfd_create("module", MFD_CLOEXEC);
	vec_push(&fetches->all, fetch);
	fetches->unfinished++;
	fetches->wanted_bytes += fetch.wanted_bytes;
	file_cache_trim(&fetches->cache, bytes_to_come(fetches));
	wire_send(wire, (struct wire_frame){WIRE_FETCH, .number = module->id});
	return fetch.cached ? take_pointer(&cached)
			    : xasprintf("/proc/%d/fd/%d", getpid(), fetch.fd);
}

static void finish(struct fetches *fetches, struct fetch *fetch)
{
	fetch->has_ended = true;
	fetches->unfinished--;
	bool is_whole = fetch->bytes == fetch->wanted_bytes;
	// With its size, the time identifies a file that has no build-id.
	struct timespec modified = timespec_of((int64_t)(fetch->modified_ns & INT64_MAX));
	futimens(fetch->fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, modified});
	if (fetch->draft && is_whole && !fetch->errnum) {
		if (close(take_fd(&fetch->fd)) || rename(fetch->draft, fetch->cached))
			fetch->errnum = errno;
		else
			free(take_pointer(&fetch->draft));
	}
	if (is_whole && !fetch->errnum)
		tell(fetches->listener, MESSAGE_LOG, "fetched %s (%" PRIu64 " bytes)", fetch->path,
		     fetch->bytes);
	else
		tell(fetches->listener, MESSAGE_WARNING,
		     "cannot fetch %s: %s; copy it here, and run 'kelvin -finalize -search-dir "
		     "DIR'",
		     fetch->path,
		     fetch->errnum ? strerror(fetch->errnum) : "it has changed on the target");
}

void fetches_take(struct fetches *fetches, const struct wire_frame *frame)
{
	vec_for_each(fetch, &fetches->all) {
		if (fetch->module != frame->number || fetch->has_ended)
			continue;
		fetch->bytes += frame->payload.size;
		fetches->bytes += frame->payload.size;
		if (frame->type == WIRE_FILE_END)
			finish(fetches, fetch);
		else if (!fetch->errnum && fetch->bytes <= fetch->wanted_bytes)
			fetch->errnum =
				write_all(fetch->fd, frame->payload.data, frame->payload.size);
		return;
	}
}
