#include "query/sites.h"

#include "base/cleanup.h"

enum { OUTSIDE_SITE = 0, DEEPEST_SCOPE = 4096 };

void sites_deinit(struct sites *sites)
{
	vec_deinit(&sites->list);
	intern_pool_deinit(&sites->places);
	free(sites->of_frame);
	free(sites->innermost_of_stack);
}

static void add_site(struct sites *sites, const struct query *query,
		     const struct grouping *grouping, struct site site)
{
	struct point point = {site};
	uint32_t place =
		grouping_number(grouping, query->by_name, sites->view, &point, &sites->places);
	bool is_kept = filters_pass(&query->filters, ON_CODE, sites->view, &point);
	vec_push(&sites->list, (struct known_site){site, place, is_kept});
}

static struct error *expand_frames(struct sites *sites, const struct query *query)
{
	const struct profile *profile = sites->view->profile;
	struct grouping grouping = grouping_part(&query->grouping, true);
	add_site(sites, query, &grouping, OUTSIDE_ANY_LOOP);
	for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
		uint32_t first = (uint32_t)sites->list.count;
		struct site site = site_of_frame(profile, frame);
		size_t depth = 0;
		do {
			if (++depth > DEEPEST_SCOPE)
				return error_with_hint(
					error_new("inlined calls and loops nest over %d deep",
						  DEEPEST_SCOPE),
					"run 'kelvin -finalize -finalization-mode fast' on the "
					"result");
			if (site_is_shown(sites->view, site))
				add_site(sites, query, &grouping, site);
		} while (site_step_out(profile, &site));
		sites->of_frame[frame] =
			(struct site_span){first, (uint32_t)sites->list.count - first};
	}
	return NULL;
}

struct error *sites_init(struct sites *sites, const struct query *query, struct view *view)
{
	const struct profile *profile = view->profile;
	*sites = (struct sites){
		.view = view,
		.of_frame = xcalloc(profile->frames.count, sizeof(*sites->of_frame)),
		.innermost_of_stack = xcalloc(profile->stacks.count, sizeof(uint32_t)),
	};
	TRY(expand_frames(sites, query));
	uint32_t *innermost = sites->innermost_of_stack;
	innermost[STACK_ROOT] = NO_INDEX;
	for (uint32_t stack = STACK_ROOT + 1; stack < profile->stacks.count; stack++) {
		struct site_span added = sites_added_by(sites, stack);
		innermost[stack] =
			added.count ? added.first : innermost[profile->stacks.items[stack].parent];
	}
	return NULL;
}

static struct site last_frame(const struct profile *profile, uint32_t stack)
{
	return site_of_frame(profile, profile->stacks.items[stack].frame);
}

static bool ends_in_user_code(const struct profile *profile, uint32_t stack)
{
	return stack >= RESERVED_STACKS &&
	       !site_module(profile, last_frame(profile, stack))->is_system;
}

struct site_span sites_added_by(const struct sites *sites, uint32_t stack)
{
	const struct profile *profile = sites->view->profile;
	struct view_modes modes = sites->view->modes;
	const struct stack *last = &profile->stacks.items[stack];
	struct site_span all = sites->of_frame[last->frame];
	if (modes.stacks == STACKS_ALL ||
	    !site_module(profile, last_frame(profile, stack))->is_system)
		return all;
	if (modes.stacks == STACKS_USER_PLUS_ONE && modes.loops != LOOPS_ONLY && all.count &&
	    ends_in_user_code(profile, last->parent))
		return (struct site_span){all.first + all.count - 1, 1};
	return (struct site_span){0};
}

uint32_t sites_leaf(const struct sites *sites, uint32_t stack)
{
	const struct profile *profile = sites->view->profile;
	struct view_modes modes = sites->view->modes;
	uint32_t innermost = sites->innermost_of_stack[stack];
	if (modes.loops == LOOPS_ONLY)
		return innermost == NO_INDEX ? OUTSIDE_SITE : innermost;
	// System code that no user code is known to have called keeps its own time.
	if (innermost == NO_INDEX ||
	    (modes.stacks != STACKS_ALL &&
	     site_is_placeholder(profile, sites->list.items[innermost].site)))
		return sites->of_frame[profile->stacks.items[stack].frame].first;
	return innermost;
}

// The hottest site of the hottest scope, so that copies of a loop are spoken for by the hottest
// copy.
void sites_choose_places(const struct sites *sites, struct answer *answer)
{
	scoped_free uint64_t *scope_weight =
		xcalloc(sites->view->profile->scopes.count, sizeof(*scope_weight));
	vec_for_each(known, &sites->list) {
		if (known->site.scope != NO_INDEX)
			scope_weight[known->site.scope] += known->weight;
	}
	vec_resize(&answer->places, sites->places.entries.count);
	scoped_free struct heat {
		uint64_t scope_weight, site_weight;
	} *hottest = xcalloc(answer->places.count, sizeof(*hottest));
	for (size_t i = sites->list.count; i-- > 0;) {
		const struct known_site *known = &sites->list.items[i];
		struct heat heat = {i == OUTSIDE_SITE ? known->weight
						      : scope_weight[known->site.scope],
				    known->weight};
		struct heat *best = &hottest[known->place];
		if (heat.scope_weight > best->scope_weight ||
		    (heat.scope_weight == best->scope_weight &&
		     heat.site_weight >= best->site_weight)) {
			*best = heat;
			answer->places.items[known->place] = known->site;
		}
	}
}
