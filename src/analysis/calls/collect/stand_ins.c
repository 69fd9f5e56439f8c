#include "analysis/calls/collect/stand_ins.h"

#include "base/macros.h"
#include "base/text.h"

void *stand_ins_new(struct recorder *recorder)
{
	return xmemdup(&(struct stand_ins){&recorder->modules}, sizeof(struct stand_ins));
}

void stand_ins_free(void *state)
{
	struct stand_ins *stand_ins = state;
	vec_for_each(origins, &stand_ins->by_plan)
		vec_deinit(origins);
	vec_deinit(&stand_ins->by_plan);
	vec_deinit(&stand_ins->laid);
	map_deinit(&stand_ins->laid_by_module);
	free(stand_ins);
}

void stand_ins_add_plan(struct stand_ins *stand_ins, uint32_t plan, struct plan_origins *origins)
{
	vec_resize(&stand_ins->by_plan, MAX(stand_ins->by_plan.count, (size_t)plan + 1));
	stand_ins->by_plan.items[plan] = *origins;
	*origins = (struct plan_origins){0};
}

void stand_ins_drop_plan(struct stand_ins *stand_ins, uint32_t plan)
{
	if (plan < stand_ins->by_plan.count)
		vec_deinit(&stand_ins->by_plan.items[plan]);
}

// A module that was swept away may have left its address to another.
const struct stand_in *stand_in_at(const struct stand_ins *stand_ins, const struct mapping *mapping)
{
	uint32_t index = mapping && mapping->module->type == TRACE_MODULE_UNKNOWN
				 ? map_get(&stand_ins->laid_by_module, (uintptr_t)mapping->module)
				 : MAP_NONE;
	const struct stand_in *laid = index == MAP_NONE ? NULL : &stand_ins->laid.items[index];
	return laid && stand_ins->by_plan.items[laid->plan].count ? laid : NULL;
}

// The library names the file of its trampolines after their plan and the bias of their module.
static struct code_module *open_stand_in(void *state, const char *path)
{
	struct stand_ins *stand_ins = state;
	static const char prefix[] = "/memfd:" TRAMPOLINES_NAME;
	if (!starts_with(path, prefix))
		return NULL;
	char *rest;
	uint64_t plan = strtoull(path + strlen(prefix), &rest, 16);
	if (*rest != '-' || plan >= stand_ins->by_plan.count ||
	    !stand_ins->by_plan.items[plan].count)
		return NULL;
	struct code_module *module = modules_named(stand_ins->modules, TRACE_MODULE_UNKNOWN, path);
	struct stand_in laid = {plan, strtoull(rest + 1, NULL, 16)};
	uint32_t index =
		vec_intern(&stand_ins->laid, &stand_ins->laid_by_module, (uintptr_t)module, laid);
	stand_ins->laid.items[index] = laid;
	return module;
}

static bool find_original(void *state, const struct live_process *process, uint64_t *pc,
			  int32_t *pushed_bytes)
{
	const struct stand_ins *stand_ins = state;
	const struct mapping *mapping =
		stand_ins->laid.count ? address_space_find(&process->space, *pc) : NULL;
	const struct stand_in *laid = stand_in_at(stand_ins, mapping);
	if (!laid)
		return false;
	const struct plan_origins *origins = &stand_ins->by_plan.items[laid->plan];
	const struct plan_origin *origin =
		plan_origin_at(origins->items, origins->count, *pc - mapping->bias);
	*pc = laid->bias + origin->address;
	*pushed_bytes = (int32_t)origin->pushed_bytes;
	return true;
}

const struct observer stand_ins_observer = {.open_stand_in = open_stand_in,
					    .find_original = find_original};
