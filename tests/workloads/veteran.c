/* Sets up at its start all that a later window must still know: a task and a frame that stay open,
 * a counter, a named thread that waits for `gate` for ever, and JIT code with a name. Then each
 * line of input is "WORK MILLISECONDS", and is answered by "truth cpu WORK SECONDS". alpha, beta
 * use that much CPU, in the task of their name; each calls `step` 1,000 times jitted        uses it
 * in the JIT code passing       uses it in a thread that then ends faults        touches that many
 * new pages pause, resume ask the collector for that close         ends the task and the frame */
#include "truth.h"
#include <kelvin.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum { STEPS = 1000, PAGE_BYTES = 4096 };

/* push %rbp; mov %rsp, %rbp; 1: imul %rax, %rax; dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x0f, 0xaf, 0xc0,
			       0x48, 0xff, 0xcf, 0x75, 0xf7, 0x5d, 0xc3};
static void (*jitted)(uint64_t);
static double length;
pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

NAMED void step(void)
{
	BURN(10);
}

#define WORK(name, ...)                                                                            \
	NAMED void *name##_work(void *unused)                                                      \
	{                                                                                          \
		kelvin_task_begin(#name);                                                          \
		for (int i = 0; i < STEPS; i++)                                                    \
			step();                                                                    \
		for (double end = cpu_now() + length; cpu_now() < end;)                            \
			__VA_ARGS__;                                                               \
		kelvin_task_end();                                                                 \
		return unused;                                                                     \
	}
WORK(alpha, BURN(spins(100e-6)))
WORK(beta, BURN(spins(100e-6)))
WORK(passing, BURN(spins(100e-6)))
WORK(jitted, jitted(spins(100e-6)))

NAMED void touch_pages(size_t count)
{
	volatile char *pages = mmap(NULL, count * PAGE_BYTES, PROT_READ | PROT_WRITE,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise((void *)pages, count * PAGE_BYTES, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < count; i++)
		pages[i * PAGE_BYTES] = 1;
}

NAMED void *wait_at_gate(void *unused)
{
	pthread_setname_np(pthread_self(), "sentry");
	pthread_mutex_lock(&gate);
	NO_TAIL();
	return unused;
}

static char map_path[64];

static void compile(void)
{
	void *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	jitted = memcpy(page, code, sizeof code);
	snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(map_path, "w");
	CHECK(map && fprintf(map, "%lx %zx old_code\n", (long)page, sizeof code) && !fclose(map));
}

static void obey(const char *work, double amount)
{
	pthread_t thread;
	length = amount / 1000;
	if (!strcmp(work, "alpha"))
		alpha_work(NULL);
	else if (!strcmp(work, "beta"))
		beta_work(NULL);
	else if (!strcmp(work, "jitted"))
		jitted_work(NULL);
	else if (!strcmp(work, "faults"))
		touch_pages((size_t)amount);
	else if (!strcmp(work, "pause"))
		kelvin_pause();
	else if (!strcmp(work, "resume"))
		kelvin_resume();
	else if (!strcmp(work, "passing"))
		CHECK(!pthread_create(&thread, NULL, passing_work, NULL) &&
		      !pthread_join(thread, NULL));
	else {
		kelvin_task_end();
		kelvin_frame_end("scene");
	}
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	setvbuf(stdout, NULL, _IOLBF, 0);
	pthread_t sentry;
	pthread_mutex_lock(&gate);
	CHECK(pthread_create(&sentry, NULL, wait_at_gate, NULL) == 0);
	compile();
	kelvin_task_begin("lifelong");
	kelvin_frame_begin("scene");
	kelvin_counter("level", 42);
	puts("ready");
	char work[16];
	for (double amount; scanf("%15s %lf", work, &amount) == 2;) {
		obey(work, amount);
		truth("cpu", work, amount / 1000);
	}
	unlink(map_path);
	return truth_done();
}
