#include "target/runtime/status.h"

#include "target/runtime/libc.h"

#include <fcntl.h>
#include <sys/syscall.h>

// A line may be of any length, and the stack may be a signal handler's.
struct scan {
	long fd, at, filled;
	char bytes[256];
};

// 0 at the end.
static char next_letter(struct scan *scan)
{
	if (scan->at >= scan->filled) {
		scan->at = 0;
		scan->filled = kernel_trap(SYS_read, scan->fd, (long)scan->bytes,
					   sizeof(scan->bytes), 0, 0, 0);
	}
	return scan->filled > 0 ? scan->bytes[scan->at++] : '\0';
}

static bool skip_to_value(struct scan *scan, const char *name)
{
	const char *expected = name;
	for (char letter; (letter = next_letter(scan));) {
		if (expected && !*expected && letter == ':')
			return next_letter(scan) == '\t';
		if (letter == '\n')
			expected = name;
		else
			expected = expected && letter == *expected ? expected + 1 : NULL;
	}
	return false;
}

long status_number(const char *name)
{
	struct scan scan = {kernel_trap(SYS_openat, AT_FDCWD, (long)"/proc/thread-self/status",
					O_RDONLY | O_CLOEXEC, 0, 0, 0)};
	if (scan.fd < 0)
		return -1;
	long number = skip_to_value(&scan, name) ? 0 : -1;
	for (char digit; number >= 0 && (digit = next_letter(&scan)) >= '0' && digit <= '9';)
		number = number * 10 + digit - '0';
	kernel_trap(SYS_close, scan.fd, 0, 0, 0, 0, 0);
	return number;
}
