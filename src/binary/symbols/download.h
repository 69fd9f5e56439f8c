// Files from debuginfod servers, which are asked only if the user has set DEBUGINFOD_URLS.
#pragma once

#include "base/listener.h"
#include "base/reader.h"

enum download_kind { DOWNLOAD_MODULE, DOWNLOAD_DEBUG_FILE };

// The file's path in libdebuginfod's cache, which the caller frees; or NULL. `module` names it in
// messages. Any thread may call this.
char *download(enum download_kind kind, struct bytes build_id, const char *module,
	       const struct listener *listener);
