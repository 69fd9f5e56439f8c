// A program that the loader starts, but that has no C library. Build with -nostdlib -pie.
// Right answer: it exits with 0.
#include <sys/syscall.h>

void begin(void) __asm__("_start");

void begin(void)
{
	__asm__ volatile("syscall" : : "a"(SYS_exit), "D"(0));
}
