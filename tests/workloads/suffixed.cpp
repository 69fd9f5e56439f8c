// Code that compilers move into functions with suffixes: OpenMP's bodies and a coroutine.
#include <coroutine>

volatile double sum;

namespace grid
{
template <class Count> void sweep(Count count)
{
	auto earlier = [] { sum = sum + 1; };
	earlier();
#pragma omp parallel for // loop
	for (Count i = 0; i < count; i++)
		sum = sum * i + 1;
#pragma omp parallel // team
	{
#pragma omp task // task
		sum = sum + 2;
	}
}

struct generator {
	struct promise_type {
		generator get_return_object()
		{
			return {std::coroutine_handle<promise_type>::from_promise(*this)};
		}
		std::suspend_always initial_suspend()
		{
			return {};
		}
		std::suspend_always final_suspend() noexcept
		{
			return {};
		}
		void return_void()
		{
		}
		void unhandled_exception()
		{
		}
	};
	std::coroutine_handle<promise_type> handle;
};

__attribute__((noinline)) generator produce(int count)
{
	for (int i = 0; i < count; i++) {
		sum = sum + i;
		co_await std::suspend_always{};
	}
}
} // namespace grid

int main(int argc, char **)
{
	grid::sweep(argc);
	grid::sweep(long{argc});
	grid::generator numbers = grid::produce(argc);
	numbers.handle.resume();
	numbers.handle.destroy();
}
