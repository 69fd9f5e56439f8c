#include "analysis/calls/collect/stand_ins.h"

#include "base/macros.h"

void stand_ins_deinit(struct stand_ins *stand_ins)
{
	vec_for_each(origins, &stand_ins->by_plan)
		vec_deinit(origins);
	vec_deinit(&stand_ins->by_plan);
	vec_deinit(&stand_ins->laid);
	map_deinit(&stand_ins->laid_by_module);
}

void stand_ins_add_plan(struct stand_ins *stand_ins, uint32_t plan, struct origins *origins)
{
	vec_resize(&stand_ins->by_plan, MAX(stand_ins->by_plan.count, (size_t)plan + 1));
	stand_ins->by_plan.items[plan] = *origins;
	*origins = (struct origins){0};
}

struct code_module *stand_ins_open(struct stand_ins *stand_ins, struct modules *modules,
				   const char *path)
{
	static const char prefix[] = "/memfd:" TRAMPOLINES_NAME;
	if (strncmp(path, prefix, strlen(prefix)) != 0)
		return NULL;
	char *rest;
	uint64_t plan = strtoull(path + strlen(prefix), &rest, 16);
	if (*rest != '-' || plan >= stand_ins->by_plan.count ||
	    !stand_ins->by_plan.items[plan].count)
		return NULL;
	struct code_module *module = modules_named(modules, TRACE_MODULE_UNKNOWN, path);
	uint32_t fresh = (uint32_t)stand_ins->laid.count;
	if (map_intern(&stand_ins->laid_by_module, (uintptr_t)module, fresh) == fresh)
		vec_push(&stand_ins->laid, (struct stand_in){plan, strtoull(rest + 1, NULL, 16)});
	return module;
}

bool stand_ins_find_original(const struct stand_ins *stand_ins, const struct address_space *space,
			     uint64_t *pc, int32_t *pushed_bytes)
{
	const struct mapping *mapping =
		stand_ins->laid.count ? address_space_find(space, *pc) : NULL;
	uint32_t index = mapping ? map_get(&stand_ins->laid_by_module, (uintptr_t)mapping->module)
				 : MAP_NONE;
	if (index == MAP_NONE)
		return false;
	const struct stand_in *laid = &stand_ins->laid.items[index];
	const struct origins *origins = &stand_ins->by_plan.items[laid->plan];
	const struct plan_origin *origin =
		plan_origin_at(origins->items, origins->count, *pc - mapping->bias);
	*pc = laid->bias + origin->address;
	*pushed_bytes = (int32_t)origin->pushed_bytes;
	return true;
}
