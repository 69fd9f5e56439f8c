/* Two loops in a row, each around a jump table. Were the tables not read, they would merge.
 * Right answer: each label is in the loop on the line of its comment, and in no other. */

#define MARK(label) __asm__ volatile(".globl " #label "\n" #label ": nop")
#define CASE(n)                                                                                    \
	case n:                                                                                    \
		__asm__ volatile("# " #n : : : "memory");                                          \
		total += n;                                                                        \
		break

volatile int total;

__attribute__((noinline)) void run(const int *steps, int count)
{
	for (int i = 0; i < count; i++) { // first
		switch (steps[i]) {
			CASE(1);
			CASE(2);
			CASE(3);
			CASE(4);
			CASE(5);
			CASE(6);
		case 7:
			MARK(mark_first);
		}
	}
	for (int i = 0; i < total; i++) { // second
		switch (steps[i]) {
			CASE(11);
			CASE(12);
			CASE(13);
			CASE(14);
			CASE(15);
			CASE(16);
		case 17:
			MARK(mark_second);
		}
	}
}

int main(int argc, char **argv)
{
	run((const int *)argv, argc);
	return 0;
}
