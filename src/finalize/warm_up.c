#include "finalize/warm_up.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "binary/symbols/binary.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <signal.h>

static pthread_mutex_t handing_over = PTHREAD_MUTEX_INITIALIZER;

static void *open_library(void *context)
{
	struct warm_up *warm_up = context;
	struct binary *binary = binary_open(&warm_up->wanted, &warm_up->search);
	// Otherwise the user's folders and servers have yet to be asked.
	if (binary_status(binary)->has_debug_info) {
		binary_open_source(binary);
		warm_up->binary = binary;
	} else {
		binary_free(binary);
	}
	return NULL;
}

void warm_up_start(struct warm_up *warm_up)
{
	Dl_info own;
	struct elf_file *library = &warm_up->library;
	if (!dladdr(gnu_get_libc_version(), &own) ||
	    !elf_file_open(library, open_regular(own.dli_fname), own.dli_fname) ||
	    !library->build_id.size)
		return;
	warm_up->search.offline = true;
	warm_up->wanted =
		(struct file_identity){library->path, "", "", library->fd, library->build_id};
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	warm_up->started = pthread_create(&warm_up->thread, NULL, open_library, warm_up) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

struct binary *warm_up_take(struct warm_up *warm_up, struct bytes build_id)
{
	if (!warm_up || !bytes_equal(build_id, warm_up->library.build_id))
		return NULL;
	pthread_mutex_lock(&handing_over);
	if (warm_up->started)
		pthread_join(warm_up->thread, NULL);
	warm_up->started = false;
	struct binary *binary = take_pointer(&warm_up->binary);
	pthread_mutex_unlock(&handing_over);
	return binary;
}

void warm_up_deinit(struct warm_up *warm_up)
{
	binary_free(warm_up_take(warm_up, warm_up->library.build_id));
	elf_file_deinit(&warm_up->library);
}
