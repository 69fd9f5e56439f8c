// The second stage of a query: each frame becomes the chain of functions and loops that the modes
// show, and each of those gets a place, the group that it belongs to.
#pragma once

#include "query/query.h"

struct known_site {
	struct site site;
	uint32_t place;
	bool is_kept; // by the filters on code
	uint64_t weight;
};

// Sites that follow each other in the list, from the innermost out.
struct site_span {
	uint32_t first, count;
};

struct sites {
	struct view *view;
	VEC(struct known_site) list;
	struct intern_pool places;
	struct site_span *of_frame;
	uint32_t *innermost_of_stack; // NO_INDEX if none of its frames shows anything
};

// Needs deinit even after an error.
struct error *sites_init(struct sites *sites, const struct query *query, struct view *view);
void sites_deinit(struct sites *sites);

// What the stack's last frame adds to what its parent shows.
struct site_span sites_added_by(const struct sites *sites, uint32_t stack);
// The site that takes the time spent at this stack. It is the innermost that the stack shows, or
// else one that stands in below that.
uint32_t sites_leaf(const struct sites *sites, uint32_t stack);
// Fills in the answer's places, once the sites have their weight.
void sites_choose_places(const struct sites *sites, struct answer *answer);
