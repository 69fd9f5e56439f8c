// The collector reads samples a moment after they are taken, and needs the mappings of that time.
// So it gets to look at them before code goes away.
#include "target/runtime/wrapper.h"
#include "target/timer/handler.h"

#include <dlfcn.h>

// It rereads a caller's mappings before it answers, and the samples before it looks again.
__attribute__((destructor)) static void show_mappings(void)
{
	struct runtime_connection connection;
	if (handler_has_sent() && runtime_connect(CHANNEL_DIALOGUE, &connection))
		runtime_hang_up(&connection);
}

RUNTIME_EXPORT int dlclose(void *handle)
{
	show_mappings();
	typeof(dlclose) *next = NEXT(dlclose);
	return next ? next(handle) : -1;
}
