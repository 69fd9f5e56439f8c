// Right answer: it prints its argument, and then LD_PRELOAD if that is set.
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	puts(argv[argc - 1]);
	return getenv("LD_PRELOAD") && puts(getenv("LD_PRELOAD")) < 0;
}
