/* Traps samplers that look for new code only where it is the running function. Each library that
 * the arguments name is loaded in turn, and at once calls back into the program.
 * Right answer: main > relay > work, with no stack cut. Built with -DLIBRARY, this is the library.
 */
#include "truth.h"
#include <dlfcn.h>

typedef void relay_function(void (*work)(void));

#ifdef LIBRARY
NAMED void relay(void (*work)(void))
{
	work();
	NO_TAIL();
}
#else
NAMED void work(void)
{
	BURN(spins(0.002));
}

int main(int argc, char **argv)
{
	truth_init(1, argv);
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		CHECK(library);
		((relay_function *)dlsym(library, "relay"))(work);
	}
	return 0;
}
#endif
