// The end of a collection that is one rank's: the last rank to end finalizes for all.
#pragma once

#include "cli/common/arguments.h"
#include "collect/job/launcher.h"
#include "collect/session/session.h"
#include "finalize/finalize.h"

struct rank_place {
	bool is_rank;
	struct launched_rank launched;
	struct result_folder job;
};

#define RANK_PLACE_INIT ((struct rank_place){.job.fd = -1})
void rank_place_deinit(struct rank_place *place);

// `options` is NULL if finalization is left to the first report.
struct error *finish_rank(const struct arguments *arguments, struct session *session,
			  const struct rank_place *place, const struct result_folder *part,
			  const struct finalize_options *options);
