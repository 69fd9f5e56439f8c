// Sends a command to all ranks of a job that run on this host.
#pragma once

#include "collect/control/control.h"
#include "store/result/parts.h"

// As control_send. It first waits for ranks that are still starting, and the answer says how many
// ranks were out of reach.
struct error *job_send_command(const struct result_folder *job, enum control_verb verb,
			       const char *label, char **answer);
