#include "analysis/calls/collect/plan.h"

#include "analysis/calls/collect/references.h"
#include "analysis/calls/collect/trampolines.h"
#include "base/cleanup.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

enum { MOST_FUNCTIONS = 1 << 21 };

void plan_deinit(struct plan *plan)
{
	close_fd(&plan->fd);
	vec_deinit(&plan->offsets);
	vec_deinit(&plan->refusals);
	vec_deinit(&plan->origins);
}

static unsigned count_shards(void)
{
	long cpus = sysconf(_SC_NPROCESSORS_CONF);
	unsigned shards = 1;
	while (shards < cpus && shards < MOST_COUNTER_SHARDS)
		shards *= 2;
	return shards;
}

static uint64_t offset_of(const struct code_map *map, uint64_t address)
{
	return (uint64_t)(code_map_bytes(map, address).data - map->file.bytes.data);
}

static struct error *store(struct plan *plan, const struct trampolines *parts)
{
	const struct plan_header *header = &plan->header;
	plan->fd = memfd_create("kelvin-plan", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (plan->fd < 0)
		return error_from_errno(errno, "cannot make a memory file");
	int errnum = write_all(plan->fd, header, sizeof(*header))
		?: write_all(plan->fd, parts->fixups.items, header->fixup_count * sizeof(struct plan_fixup))
		?: write_all(plan->fd, parts->patches.items, header->patch_count * sizeof(struct plan_patch))
		?: write_all(plan->fd, parts->origins.items, header->origin_count * sizeof(struct plan_origin))
		?: write_all(plan->fd, parts->code.data, header->code_bytes);
	// One target must not change what another is to run.
	if (!errnum && fcntl(plan->fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW))
		errnum = errno;
	return errnum ? error_from_errno(errnum, "cannot write a memory file") : NULL;
}

struct error *plan_init(struct plan *plan, int module_fd, const char *path, const char *root)
{
	*plan = (struct plan){.fd = -1};
	scoped(code_map) struct code_map map = {0};
	TRY(code_map_init(&map, module_fd, path, root));
	if (map.pieces.count > MOST_FUNCTIONS)
		return error_new("it has more than %d functions", MOST_FUNCTIONS);
	references_find(&map);
	scoped(windows) struct windows windows = {0};
	windows_choose(&windows, &map);
	scoped(trampolines) struct trampolines parts = {0};
	unsigned shards = count_shards();
	trampolines_write(&parts, &map, &windows, shards);

	vec_for_each(entry, &windows.entries)
		vec_push(&plan->offsets, offset_of(&map, *entry));
	vec_for_each(piece, &map.pieces) {
		if (piece->why_not)
			vec_push(&plan->refusals,
				 (struct refusal){offset_of(&map, piece->start), piece->why_not});
	}
	plan->header = (struct plan_header){
		.fixup_count = (uint32_t)parts.fixups.count,
		.patch_count = (uint32_t)parts.patches.count,
		.origin_count = (uint32_t)parts.origins.count,
		.code_bytes = (uint32_t)parts.code.size,
		.counter_bytes = (uint32_t)((plan->offsets.count / COUNTERS_PER_PAGE + 1) * shards *
					    COUNTER_PAGE_BYTES),
		.shard_count = shards,
	};
	TRY(store(plan, &parts));
	plan->origins = parts.origins;
	parts.origins = (struct plan_origins){0};
	return NULL;
}
