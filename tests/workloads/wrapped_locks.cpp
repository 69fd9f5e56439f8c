/* Holds a lock through each kind of wrapper in turn, while another thread waits for it.
 * Right answer: the hold_ functions are to blame, and none of the wrappers. */
#include "truth.h"

#include <atomic>
#include <mutex>
#include <shared_mutex>
#include <thread>

static std::mutex plain;
static std::shared_mutex shared;
static std::atomic<bool> is_held;
static std::atomic<pid_t> waiter;

/* It lets go only once the other thread sleeps in the lock. */
static void linger()
{
	is_held = true;
	char path[64], text[256] = "";
	for (char state = 0; state != 'S'; usleep(2000)) {
		snprintf(path, sizeof path, "/proc/self/task/%d/stat", waiter.load());
		FILE *file = fopen(path, "r");
		if (file && fgets(text, sizeof text, file))
			sscanf(text, "%*d %*s %c", &state);
		CHECK(!file || fclose(file) == 0);
	}
	usleep(10000);
}

struct Latch {
	NAMED void Lock()
	{
		plain.lock();
	}
	NAMED void Unlock()
	{
		plain.unlock();
		NO_TAIL();
	}
};

struct LatchGuard {
	Latch latch;
	LatchGuard()
	{
		latch.Lock();
	}
	~LatchGuard()
	{
		latch.Unlock();
	}
};

#define HOLDER(name, ...)                                                                          \
	NAMED void name()                                                                          \
	{                                                                                          \
		{                                                                                  \
			__VA_ARGS__;                                                               \
			linger();                                                                  \
		}                                                                                  \
		NO_TAIL();                                                                         \
	}

HOLDER(hold_guard, std::lock_guard<std::mutex> guard(plain))
HOLDER(hold_unique, std::unique_lock<std::mutex> guard(plain))
HOLDER(hold_shared, std::shared_lock<std::shared_mutex> guard(shared))
HOLDER(hold_own, LatchGuard guard)

template <typename Lock> static void contend(void (*hold)(), Lock &lock)
{
	is_held = false;
	waiter = 0;
	std::thread other([&] {
		while (!is_held)
			std::this_thread::yield();
		waiter = gettid();
		std::lock_guard<Lock> guard(lock);
	});
	hold();
	other.join();
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	contend(hold_guard, plain);
	contend(hold_unique, plain);
	contend(hold_shared, shared);
	contend(hold_own, plain);
	return truth_done();
}
