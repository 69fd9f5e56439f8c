/* Loads COUNT copies of a plugin and works in each. Those from FIRST_DELETED on are then deleted.
 * Right answer: every sample in plugin_a_work has that name and a whole stack. */
#include "truth.h"

#include <dlfcn.h>

int main(int argc, char **argv)
{
	truth_init(1, argv);
	for (int i = 0; i < atoi(argv[1]); i++) {
		char path[32];
		snprintf(path, sizeof path, "./copy-%d.so", i);
		void *library = dlopen(path, RTLD_NOW);
		CHECK(library);
		((void (*)(uint64_t))dlsym(library, "plugin_a_work"))(spins(0.004));
	}
	/* The collector looks for a file a moment after it is mapped. */
	if (argc > 2)
		usleep(500000);
	for (int i = argc > 2 ? atoi(argv[2]) : atoi(argv[1]); i < atoi(argv[1]); i++) {
		char path[32];
		snprintf(path, sizeof path, "copy-%d.so", i);
		CHECK(unlink(path) == 0);
	}
	return truth_done();
}
