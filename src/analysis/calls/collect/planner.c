#include "analysis/calls/collect/planner.h"

#include "base/cleanup.h"

#include <sys/eventfd.h>

void planner_init(struct planner *planner)
{
	*planner = (struct planner){eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
}

void planner_deinit(struct planner *planner)
{
	vec_for_each(each, &planner->all) {
		struct planned_module *planned = *each;
		if (planned->is_running)
			pthread_join(planned->thread, NULL);
		plan_deinit(&planned->plan);
		error_free(planned->failure);
		free(planned->path);
		free(planned->root);
		free(planned);
	}
	vec_deinit(&planner->all);
	map_deinit(&planner->id_by_module);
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

struct planned_module *planner_request(struct planner *planner, struct modules *modules,
				       struct code_module *module)
{
	uint32_t fresh = (uint32_t)planner->all.count + 1;
	uint32_t id = map_intern(&planner->id_by_module, module_id(modules, module), fresh);
	if (id != fresh)
		return planner->all.items[id - 1];
	struct planned_module *planned = xmalloc(sizeof(*planned));
	*planned = (struct planned_module){
		.id = id,
		.module = module->id,
		.path = xstrdup(module->path),
		.root = xstrdup(module->root ?: ""),
		.fd = module_open_file(module),
		.done_fd = planner->done_fd,
	};
	vec_push(&planner->all, planned);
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

const struct planned_module *planner_find(const struct planner *planner, uint32_t id)
{
	const struct planned_module *planned =
		id && id <= planner->all.count ? planner->all.items[id - 1] : NULL;
	return planned && planned->is_ready && !planned->failure ? planned : NULL;
}
