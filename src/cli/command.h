// The viewer's way to a running collection: see struct viewer_host.
#pragma once

#include "present/serve/host.h"

bool is_collecting(const struct result_folder *folder);
struct error *ask_if_paused(const struct result_folder *folder, bool *is_paused);
struct error *command_collection(const struct result_folder *folder, enum viewer_command command,
				 const char *label, char **answer);
