/* under_filter HEX CMD ARGS... runs a command under the seccomp filter whose bytes are given. */
#include "truth.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

int main(int argc, char **argv)
{
	static struct sock_filter steps[BPF_MAXINSNS];
	size_t size = 0;
	CHECK(argc > 2);
	while (size < sizeof(steps) &&
	       sscanf(argv[1] + 2 * size, "%2hhx", (uint8_t *)steps + size) == 1)
		size++;
	struct sock_fprog filter = {size / sizeof(*steps), steps};
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
	CHECK(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter) == 0);
	CHECK(execvp(argv[2], argv + 2) == 0);
}
