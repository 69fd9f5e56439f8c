/* Each way to reach other code from one function. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static int compare(const void *left, const void *right)
{
	return *(const char *)left - *(const char *)right;
}

__attribute__((noinline)) static int never_sampled(int count)
{
	return rand() % count;
}

/* The program may change it, so its first value names nothing. */
int (*hook)(int) = never_sampled;

__attribute__((noinline)) int caller(char *text, int count)
{
	for (int i = 0; i < count; i++)
		text[i] = (char)(sin(i) * never_sampled(count) + hook(i));
	qsort(text, (size_t)count, 1, compare);
	return puts(text);
}

int main(int argc, char **argv)
{
	return caller(argv[0], argc) < 0;
}
