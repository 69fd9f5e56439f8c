// Throws through two destructors. For a moment of each delivery, libgcc has written the handler's
// registers over those of its own caller.
// Right answer: main > catcher > middle > thrower > __cxa_throw > _Unwind_RaiseException, and
// _Unwind_Resume under middle or thrower; or a cut stack.
#define NAMED extern "C" __attribute__((noinline))

static volatile unsigned long count;

struct guard {
	__attribute__((noinline)) ~guard()
	{
		count = count + 1;
	}
};

NAMED void thrower(int number)
{
	guard held;
	throw number;
}

static void (*volatile chosen)(int) = thrower;

NAMED void middle(int number)
{
	guard held;
	volatile char room[200];
	room[number % 200] = 1;
	chosen(number);
}

NAMED void catcher(int number)
{
	try {
		middle(number);
	} catch (int) {
		count = count + 1;
	}
}

int main()
{
	for (int i = 0; i < 100000; i++)
		catcher(i);
}
