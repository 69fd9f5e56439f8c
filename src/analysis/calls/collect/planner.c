#include "analysis/calls/collect/planner.h"

#include "base/cleanup.h"
#include "base/clock.h"

#include <sys/eventfd.h>

void planner_init(struct planner *planner)
{
	*planner = (struct planner){eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
}

static void planned_free(struct planned_module *planned)
{
	if (planned->is_running)
		pthread_join(planned->thread, NULL);
	plan_deinit(&planned->plan);
	error_free(planned->failure);
	free(planned->path);
	free(planned->root);
	free(planned);
}

void planner_deinit(struct planner *planner)
{
	vec_for_each(planned, &planner->all)
		planned_free(*planned);
	vec_deinit(&planner->all);
	map_deinit(&planner->index_by_module);
	map_deinit(&planner->index_by_id);
	close_fd(&planner->done_fd);
}

static void *make_plan(void *context)
{
	struct planned_module *planned = context;
	planned->failure =
		plan_init(&planned->plan, take_fd(&planned->fd), planned->path, planned->root);
	planned->is_done = true;
	eventfd_write(planned->done_fd, 1);
	return NULL;
}

static void index_at(struct planner *planner, uint32_t index)
{
	map_put(&planner->index_by_module, planner->all.items[index]->module, index);
	map_put(&planner->index_by_id, planner->all.items[index]->id, index);
}

struct planned_module *planner_request(struct planner *planner, struct modules *modules,
				       struct code_module *module)
{
	uint32_t index = map_get(&planner->index_by_module, module_id(modules, module));
	if (index != MAP_NONE) {
		planner->all.items[index]->used_ns = monotonic_ns();
		return planner->all.items[index];
	}
	struct planned_module *planned = xmalloc(sizeof(*planned));
	*planned = (struct planned_module){
		.id = ++planner->last_id,
		.used_ns = monotonic_ns(),
		.module = module->id,
		.path = xstrdup(module->path),
		.root = xstrdup(module->root ?: ""),
		.fd = module_open_file(module),
		.done_fd = planner->done_fd,
	};
	index_at(planner, (uint32_t)vec_push(&planner->all, planned));
	planned->is_running = pthread_create(&planned->thread, NULL, make_plan, planned) == 0;
	if (!planned->is_running)
		make_plan(planned);
	return planned;
}

struct planned_module *planner_next_ready(struct planner *planner)
{
	eventfd_read(planner->done_fd, &(eventfd_t){0});
	vec_for_each(each, &planner->all) {
		struct planned_module *planned = *each;
		if (planned->is_ready || !planned->is_done)
			continue;
		if (planned->is_running)
			pthread_join(planned->thread, NULL);
		planned->is_running = false;
		planned->is_ready = true;
		return planned;
	}
	return NULL;
}

struct planned_module *planner_find(const struct planner *planner, uint32_t id)
{
	uint32_t index = map_get(&planner->index_by_id, id);
	struct planned_module *planned = index == MAP_NONE ? NULL : planner->all.items[index];
	return planned && planned->is_ready && !planned->failure ? planned : NULL;
}

uint32_t planner_forget_next(struct planner *planner, int64_t since_ns)
{
	for (uint32_t index = 0; index < planner->all.count; index++) {
		struct planned_module *planned = planner->all.items[index];
		uint32_t id = planned->id;
		if (planned->used_ns >= since_ns)
			continue;
		planner->all.items[index] = vec_last(&planner->all);
		index_at(planner, index);
		planner->all.count--;
		map_remove(&planner->index_by_module, planned->module);
		map_remove(&planner->index_by_id, id);
		planned_free(planned);
		return id;
	}
	return 0;
}
