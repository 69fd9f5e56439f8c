// prober NAME... prints those of the names that it can find, and those of some weak references.
// prober PLUGIN runs the plugin's OpenMP region, and prints whether dlclose unloads it.
// Build the plugin from this file with -DPLUGIN.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#ifdef PLUGIN
int count_threads(void)
{
	int threads = 0;
#pragma omp parallel num_threads(1) reduction(+ : threads)
	threads++;
	return threads;
}
#else
extern void GOMP_parallel(void) __attribute__((weak));

int main(int argc, char **argv)
{
	if (argv[1][0] == '/') {
		void *plugin = dlopen(argv[1], RTLD_NOW);
		printf("%d\n", ((int (*)(void))dlsym(plugin, "count_threads"))());
		dlclose(plugin);
		return puts(dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD) ? "loaded" : "unloaded") < 0;
	}
	if (GOMP_parallel)
		puts("weak GOMP_parallel");
	for (int i = 1; i < argc; i++) {
		if (dlsym(RTLD_DEFAULT, argv[i]))
			puts(argv[i]);
	}
	return 0;
}
#endif
