// An HTTP server for one user: on loopback, under a secret path, and closed to other sites' pages.
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

struct http_parameter {
	const char *name, *value;
};

struct http_request {
	bool is_post;
	const char *path; // what follows the secret, without a leading slash
	VEC(struct http_parameter) parameters;
};

// The last value of that name, or NULL.
const char *request_text(const struct http_request *request, const char *name);
// Leaves `number` alone if the parameter is absent.
struct error *request_number(const struct http_request *request, const char *name, double least,
			     double most, double *number);

struct http_response {
	unsigned status;
	const char *type;
	char *body; // which the server frees
};

// Called on several threads at once.
typedef struct http_response http_handler(void *context, const struct http_request *request);

struct http_server;

// Port 0 takes a free one.
struct error *http_start(uint16_t port, http_handler *handle, void *context,
			 struct http_server **started);
// Waits for the requests under way. Also takes NULL.
void http_stop(struct http_server *server);

uint16_t http_port(const struct http_server *server);
// The caller frees these. The second leads to the first, once: it is for a command line, which
// other users can read.
char *http_address(const struct http_server *server);
char *http_single_use_address(const struct http_server *server);
