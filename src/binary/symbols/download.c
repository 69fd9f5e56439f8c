#include "binary/symbols/download.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>

// The library brings curl and a TLS stack, which take longer to load than Kelvin takes to finalize.
static struct {
	pthread_mutex_t lock;
	void *library;
	bool failed; // once is enough to wait for a server that does not answer
} shared = {PTHREAD_MUTEX_INITIALIZER};

#define LOADED(function) ((__typeof__(&(function)))dlsym(shared.library, #function))

struct download_progress {
	const struct listener *listener;
	const char *step;
	uint64_t total_bytes;
};

static int show_progress(debuginfod_client *client, long done, long total)
{
	struct download_progress *transfer = LOADED(debuginfod_get_user_data)(client);
	if (done >= 0 && done < total) {
		transfer->total_bytes = (uint64_t)total;
		tell_progress(transfer->listener, transfer->step, (uint64_t)done, (uint64_t)total);
	}
	return 0;
}

// Returns a descriptor, or a negative errno value.
static int fetch(enum download_kind kind, struct bytes build_id, struct download_progress *transfer,
		 char **path)
{
	debuginfod_client *client = LOADED(debuginfod_begin)();
	if (!client)
		return -ENOMEM;
	LOADED(debuginfod_set_user_data)(client, transfer);
	LOADED(debuginfod_set_progressfn)(client, show_progress);
	__auto_type find = kind == DOWNLOAD_MODULE ? LOADED(debuginfod_find_executable)
						   : LOADED(debuginfod_find_debuginfo);
	int fd = find(client, build_id.data, (int)build_id.size, path);
	LOADED(debuginfod_end)(client);
	if (transfer->total_bytes)
		tell_progress(transfer->listener, transfer->step, transfer->total_bytes,
			      transfer->total_bytes);
	return fd;
}

static char *download_alone(enum download_kind kind, struct bytes build_id, const char *module,
			    const struct listener *listener)
{
	if (!shared.library && !(shared.library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW))) {
		shared.failed = true;
		tell(listener, MESSAGE_WARNING,
		     "DEBUGINFOD_URLS is set, but " DEBUGINFOD_SONAME
		     " cannot be loaded (%s); install "
		     "it (libdebuginfod1 with apt, elfutils-debuginfod-client with dnf) and run "
		     "'kelvin -finalize'",
		     dlerror());
		return NULL;
	}
	scoped_free char *step = xasprintf("Downloading symbols for %s", module);
	char *path = NULL;
	scoped_fd int fd =
		fetch(kind, build_id, &(struct download_progress){listener, step}, &path);
	if (fd >= 0 || fd == -ENOENT)
		return path;
	shared.failed = true;
	tell(listener, MESSAGE_WARNING,
	     "cannot download symbols for %s: %s; check DEBUGINFOD_URLS and run 'kelvin -finalize'",
	     module, strerror(-fd));
	return NULL;
}

char *download(enum download_kind kind, struct bytes build_id, const char *module,
	       const struct listener *listener)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
	if (!urls || !urls[strspn(urls, " ")])
		return NULL;
	pthread_mutex_lock(&shared.lock);
	char *path = shared.failed ? NULL : download_alone(kind, build_id, module, listener);
	pthread_mutex_unlock(&shared.lock);
	return path;
}
