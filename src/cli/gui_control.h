// The viewer's way to a running collection.
#pragma once

#include "store/result/folder.h"

#include <stdbool.h>

bool is_collecting(const struct result_folder *folder);
// Takes the names of -command. The caller frees the answer.
struct error *command_collection(const struct result_folder *folder, const char *name,
				 const char *label, char **answer);
