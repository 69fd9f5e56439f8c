#include "present/serve/http.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/random.h>

#define LIBRARY "libmicrohttpd.so.12"

#if MHD_VERSION < 0x00097002
typedef int mhd_result;
#else
typedef enum MHD_Result mhd_result;
#endif

enum { TOKEN_BYTES = 16, TOKEN_LENGTH = 2 * TOKEN_BYTES };
enum { MOST_CONNECTIONS = 64, IDLE_SECONDS = 60, MOST_HEADER_BYTES = 128 << 10 };
enum { STACK_BYTES = 8 << 20 };

struct http_server {
	struct MHD_Daemon *daemon;
	http_handler *handle;
	void *context;
	uint16_t port;
	char token[TOKEN_LENGTH + 1], single_use_token[TOKEN_LENGTH + 1];
	atomic_bool is_used_up;
};

// The library brings GnuTLS. Linking it would more than double the time that any command takes to
// start.
static void *library;
#define LOADED(function) ((__typeof__(&(function)))dlsym(library, #function))

static const struct http_parameter safety_headers[] = {
	{"Content-Security-Policy",
	 "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
	 "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
	{"Cross-Origin-Resource-Policy", "same-origin"},
	{"X-Content-Type-Options", "nosniff"},
	{"Referrer-Policy", "same-origin"},
	{"Cache-Control", "no-store"},
};

const char *request_text(const struct http_request *request, const char *name)
{
	const char *value = NULL;
	vec_for_each(parameter, &request->parameters) {
		if (strcmp(parameter->name, name) == 0)
			value = parameter->value;
	}
	return value;
}

struct error *request_number(const struct http_request *request, const char *name, double least,
			     double most, double *number)
{
	const char *text = request_text(request, name);
	if (text && (!parse_number(text, number) || *number < least || *number > most))
		return error_usage("'%s' must be a number from %g to %g", name, least, most);
	return NULL;
}

static mhd_result add_parameter(void *request, enum MHD_ValueKind kind, const char *name,
				const char *value)
{
	(void)kind;
	vec_push(&((struct http_request *)request)->parameters,
		 (struct http_parameter){name, value ?: ""});
	return MHD_YES;
}

static mhd_result reply(struct MHD_Connection *connection, struct http_response response,
			const char *location)
{
	struct MHD_Response *made = LOADED(MHD_create_response_from_buffer)(
		strlen(response.body), response.body, MHD_RESPMEM_MUST_FREE);
	if (!made) {
		free(response.body);
		return MHD_NO;
	}
	__auto_type add_header = LOADED(MHD_add_response_header);
	add_header(made, MHD_HTTP_HEADER_CONTENT_TYPE, response.type);
	for (size_t i = 0; i < COUNT_OF(safety_headers); i++)
		add_header(made, safety_headers[i].name, safety_headers[i].value);
	if (location)
		add_header(made, MHD_HTTP_HEADER_LOCATION, location);
	mhd_result result = LOADED(MHD_queue_response)(connection, response.status, made);
	LOADED(MHD_destroy_response)(made);
	return result;
}

static struct http_response plain(unsigned status, const char *text)
{
	return (struct http_response){status, "text/plain; charset=utf-8", xstrdup(text)};
}

// Any port will do, since a tunnel may have another. The name is what a rebound domain gives away.
static bool is_loopback(const char *host)
{
	static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
	for (size_t i = 0; host && i < COUNT_OF(names); i++) {
		size_t length = strlen(names[i]);
		uint64_t port;
		if (strncasecmp(host, names[i], length) == 0 &&
		    (!host[length] ||
		     (host[length] == ':' && parse_unsigned(host + length + 1, &port))))
			return true;
	}
	return false;
}

static bool is_from_own_page(struct MHD_Connection *connection)
{
	__auto_type look_up = LOADED(MHD_lookup_connection_value);
	const char *host = look_up(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
	const char *origin = look_up(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_ORIGIN);
	if (!is_loopback(host))
		return false;
	scoped_free char *own_origin = xasprintf("http://%s", host);
	return !origin || strcasecmp(origin, own_origin) == 0;
}

// Takes as long wherever they differ.
static bool starts_with_token(const char *path, const char *token)
{
	if (*path != '/' || strcspn(path + 1, "/") != TOKEN_LENGTH)
		return false;
	volatile char difference = 0;
	for (size_t i = 0; i < TOKEN_LENGTH; i++)
		difference = (char)(difference | (path[1 + i] ^ token[i]));
	return !difference;
}

static mhd_result lead_to_page(const struct http_server *server, struct MHD_Connection *connection)
{
	scoped_free char *location = xasprintf("/%s/", server->token);
	return reply(connection, plain(MHD_HTTP_FOUND, ""), location);
}

static mhd_result answer(void *context, struct MHD_Connection *connection, const char *path,
			 const char *method, const char *version, const char *upload,
			 size_t *upload_bytes, void **progress)
{
	(void)version, (void)upload;
	struct http_server *server = context;
	// Answering before the whole request has come would close the connection.
	if (!*progress || *upload_bytes) {
		*progress = server;
		*upload_bytes = 0;
		return MHD_YES;
	}
	if (!is_from_own_page(connection))
		return reply(connection,
			     plain(MHD_HTTP_FORBIDDEN, "Kelvin answers only its own page, at "
						       "127.0.0.1 or localhost.\n"),
			     NULL);
	if (starts_with_token(path, server->single_use_token) &&
	    !atomic_exchange(&server->is_used_up, true))
		return lead_to_page(server, connection);
	if (!starts_with_token(path, server->token))
		return reply(connection,
			     plain(MHD_HTTP_FORBIDDEN,
				   "The token is missing or wrong. Open the whole "
				   "address that 'kelvin -gui' printed.\n"),
			     NULL);
	if (!path[1 + TOKEN_LENGTH])
		return lead_to_page(server, connection);

	struct http_request request = {strcmp(method, "POST") == 0, path + 1 + TOKEN_LENGTH + 1};
	if (!request.is_post && strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return reply(connection, plain(MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET or POST.\n"),
			     NULL);
	LOADED(MHD_get_connection_values)
	(connection, MHD_GET_ARGUMENT_KIND, add_parameter, &request);
	struct http_response response = server->handle(server->context, &request);
	vec_deinit(&request.parameters);
	return reply(connection, response, NULL);
}

static struct error *make_token(char *token)
{
	uint8_t bytes[TOKEN_BYTES];
	if (getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes))
		return error_from_errno(errno, "cannot make a random token");
	for (size_t i = 0; i < TOKEN_BYTES; i++)
		snprintf(token + 2 * i, 3, "%02x", bytes[i]);
	return NULL;
}

static struct error *listen_on_loopback(uint16_t *port, int *fd)
{
	struct sockaddr_in address = {AF_INET, htons(*port), {htonl(INADDR_LOOPBACK)}};
	socklen_t size = sizeof(address);
	*fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (*fd < 0 || setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
	    bind(*fd, (struct sockaddr *)&address, size) || listen(*fd, MOST_CONNECTIONS) ||
	    getsockname(*fd, (struct sockaddr *)&address, &size))
		return error_with_hint(
			error_from_errno(errno, "cannot listen on 127.0.0.1:%u", *port),
			*port ? "give another -web-port, or none for a free one"
			      : "where there is no loopback, use '-report summary -format html'");
	*port = ntohs(address.sin_port);
	return NULL;
}

struct error *http_start(uint16_t port, http_handler *handle, void *context,
			 struct http_server **started)
{
	if (!(library = dlopen(LIBRARY, RTLD_NOW)))
		return error_with_hint(
			error_new("cannot load %s", dlerror()),
			"install it (libmicrohttpd12 with apt, libmicrohttpd with dnf)");
	scoped_free struct http_server *server = xcalloc(1, sizeof(*server));
	scoped_fd int fd = -1;
	*server = (struct http_server){NULL, handle, context, port};
	TRY(make_token(server->token));
	TRY(make_token(server->single_use_token));
	TRY(listen_on_loopback(&server->port, &fd));
	struct MHD_OptionItem options[] = {
		{MHD_OPTION_LISTEN_SOCKET, fd},
		{MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS},
		{MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS},
		{MHD_OPTION_CONNECTION_MEMORY_LIMIT, MOST_HEADER_BYTES},
		{MHD_OPTION_THREAD_STACK_SIZE, STACK_BYTES},
		{MHD_OPTION_END},
	};
	server->daemon = LOADED(MHD_start_daemon)(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL, answer,
		server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
	if (!server->daemon)
		return error_from_errno(errno, "cannot start the web server");
	take_fd(&fd);
	*started = take_pointer(&server);
	return NULL;
}

void http_stop(struct http_server *server)
{
	if (server)
		LOADED(MHD_stop_daemon)(server->daemon);
	free(server);
}

uint16_t http_port(const struct http_server *server)
{
	return server->port;
}

char *http_address(const struct http_server *server)
{
	return xasprintf("http://127.0.0.1:%u/%s/", server->port, server->token);
}

char *http_single_use_address(const struct http_server *server)
{
	return xasprintf("http://127.0.0.1:%u/%s/", server->port, server->single_use_token);
}
