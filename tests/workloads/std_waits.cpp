/* Waits for a std::mutex, a std::condition_variable and a std::future.
 * Right answer: each has the printed time, and hold_ledger is to blame for the first. */
#include "truth.h"

#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>

namespace bank
{
std::mutex ledger_lock, queue_lock;
std::condition_variable queue_filled;
} // namespace bank

static std::atomic<bool> is_held;
static bool has_work;
static struct waiting ledger_wait, queue_wait, future_wait;

NAMED void hold_ledger()
{
	std::lock_guard<std::mutex> guard(bank::ledger_lock);
	is_held = true;
	BURN(spins(0.08));
}

NAMED void wait_ledger()
{
	ADD_WAIT(ledger_wait, bank::ledger_lock.lock());
	bank::ledger_lock.unlock();
}

NAMED void wait_queue()
{
	std::unique_lock<std::mutex> guard(bank::queue_lock);
	ADD_WAIT(queue_wait, bank::queue_filled.wait(guard, [] { return has_work; }));
}

NAMED void wait_future(std::future<void> future)
{
	ADD_WAIT(future_wait, future.get());
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	std::promise<void> promise;
	std::thread other([&] {
		hold_ledger();
		BURN(spins(0.06));
		{
			std::lock_guard<std::mutex> guard(bank::queue_lock);
			has_work = true;
		}
		bank::queue_filled.notify_one();
		BURN(spins(0.04));
		promise.set_value();
	});
	while (!is_held)
		std::this_thread::yield();
	wait_ledger();
	wait_queue();
	wait_future(promise.get_future());
	other.join();
	truth_wait("wait_ledger", ledger_wait);
	truth_wait("wait_queue", queue_wait);
	truth_wait("wait_future", future_wait);
	return truth_done();
}
