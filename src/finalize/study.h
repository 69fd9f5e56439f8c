// Works out, on several threads, what the sites in files mean: their functions, lines and loops.
#pragma once

#include "base/text.h"
#include "base/workers.h"
#include "binary/symbols/search.h"
#include "finalize/loops.h"
#include "finalize/recording.h"
#include "finalize/warm_up.h"

#include <stdatomic.h>

// A function that holds sites.
struct routine_study {
	const struct routine *routine;
	const struct file_study *file;
	VEC(const struct code_site *) sites;
	VEC(struct code_place) places; // one for each site
	code_loop_list loops;
	bool is_sampled; // was running, and not only calling
};

struct file_study {
	const struct code_origin *origin;
	struct studies *all;
	struct binary *binary;
	enum module_state state;
	struct routines routines;
	VEC(struct routine_study) studied;    // one for each routine
	VEC(const struct code_site *) strays; // in no segment, as all are if there is no file
	struct strings static_names;	      // one for each of the origin's statics, or ""
};

struct studies {
	const struct search_path *search;
	struct warm_up *warm_up; // or NULL
	bool fast;		 // names only
	VEC(struct file_study) files;
	struct workers workers;
	atomic_size_t done_sites;
	size_t all_sites;
};

// Studies each origin that is a file and has sites or statics. Set the members up to `fast` first.
void studies_run(struct studies *studies, const struct recording *recording);
void studies_deinit(struct studies *studies);
