// Getting the user to the viewer's address.
#pragma once

#include "present/serve/http.h"

#include <sys/types.h>

void suggest_tunnel(const struct http_server *server);
// In a session of its own, so that Ctrl-C here leaves it open. Returns 0 if it was not started.
pid_t open_browser(const struct http_server *server);
