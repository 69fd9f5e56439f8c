/* Traps reports that trust names, and those whose size grows with the square of the depth.
 * Right answer: equal times in a function with a name of over 500 characters, in one named in
 * UTF-8, in two overloads, in a loop whose two copies split it 1:3, in memset under fill, in a
 * thread with each of the names below, and spread over every level of ping and pong, which call
 * each other 5,000 deep. */
#include "truth.h"

#include <pthread.h>
#include <string.h>

template <typename T, int N> struct a_container_with_a_long_name {
};
template <int N> struct nested {
	using type = a_container_with_a_long_name<typename nested<N - 1>::type, N>;
};
template <> struct nested<0> {
	using type = int;
};

template <typename T> struct engine {
	static NAMED void crunch(uint64_t n)
	{
		BURN(n);
	}
};

extern "C" NAMED void größe_計算(uint64_t n)
{
	BURN(n);
}

NAMED void overloaded(uint64_t n)
{
	BURN(n);
}

NAMED void overloaded(uint64_t n, int)
{
	BURN(n);
}

INLINE void copied(uint64_t n)
{
	BURN(n);
}

static char block[1 << 16];

NAMED void fill(double duration)
{
	for (double end = cpu_now() + duration; cpu_now() < end;) {
		for (int i = 0; i < 200; i++) {
			size_t size = sizeof(block);
			__asm__ volatile("" : "+r"(size));
			memset(block, i, size);
			KEEP(&block[0]);
		}
	}
}

NAMED void pong(int depth, uint64_t n);

NAMED void ping(int depth, uint64_t n)
{
	BURN(n);
	pong(depth - 1, n);
	NO_TAIL();
}

NAMED void pong(int depth, uint64_t n)
{
	BURN(n);
	if (depth > 1)
		ping(depth - 1, n);
	NO_TAIL();
}

NAMED void *in_thread(void *name)
{
	pthread_setname_np(pthread_self(), (const char *)name);
	BURN(spins(0.1 * scale));
	return NULL;
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	uint64_t n = spins(0.1 * scale);
	engine<nested<18>::type>::crunch(n);
	größe_計算(n);
	overloaded(n);
	overloaded(n, 0);
	double short_copy = 0, long_copy = 0;
	ADD_CPU(short_copy, copied(n / 4));
	ADD_CPU(long_copy, copied(3 * n / 4));
	truth("cpu", "short_copy", short_copy);
	truth("cpu", "long_copy", long_copy);
	fill(0.1 * scale);
	ping(5000, n / 5000);
	static const char *const names[] = {"=1+2", "a,\"b\"\nc", "\033[2J\xff"};
	for (const char *name : names) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, in_thread, (void *)name) == 0);
		pthread_join(thread, NULL);
	}
	return truth_done();
}
