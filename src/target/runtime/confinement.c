#include "target/runtime/confinement.h"

#include "target/runtime/filters.h"
#include "target/runtime/wrapper.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>

typedef long word_function(long a, long b, long c, long d, long e, long f, long g);

// Under other names here, as their headers declare them with `...`.
RUNTIME_EXPORT int wrap_prctl(long option, long a, long b, long c, long d) __asm__("prctl");
RUNTIME_EXPORT __attribute__((weak)) word_function wrap_syscall __asm__("syscall");

struct request {
	bool is_strict;
	const struct sock_fprog *filter;
};

// libseccomp probes the kernel with flags for strict mode, and with no filter.
static struct request request_of(long number, long a, long b, long c)
{
	bool is_prctl = number == SYS_prctl && (int)a == PR_SET_SECCOMP;
	bool is_seccomp = number == SYS_seccomp;
	if ((is_prctl && b == SECCOMP_MODE_STRICT) ||
	    (is_seccomp && (int)a == SECCOMP_SET_MODE_STRICT && !(int)b && !c))
		return (struct request){.is_strict = true};
	const struct sock_fprog *filter = (const struct sock_fprog *)c;
	bool is_filter = (is_prctl && b == SECCOMP_MODE_FILTER) ||
			 (is_seccomp && (int)a == SECCOMP_SET_MODE_FILTER);
	is_filter = is_filter && filter && filter->filter && filter->len <= BPF_MAXINSNS;
	return (struct request){.filter = is_filter ? filter : NULL};
}

static long follow(struct request request, word_function *next, const long words[static 6])
{
	bool confines = request.is_strict || request.filter;
	unsigned number = confines ? filters_add(request.filter) : 0;
	long result = next(words[0], words[1], words[2], words[3], words[4], words[5], 0);
	if (confines && (int)result == -1)
		filters_withdraw(number);
	return result;
}

long confining_call(long number, long a, long b, long c, long d, long e)
{
	return follow(request_of(number, a, b, c), (word_function *)(void *)NEXT(syscall),
		      (long[6]){number, a, b, c, d, e});
}

int wrap_prctl(long option, long a, long b, long c, long d)
{
	return (int)follow(request_of(SYS_prctl, option, a, b),
			   (word_function *)(void *)NEXT(prctl), (long[6]){option, a, b, c, d});
}

long wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	if (may_confine(number))
		return confining_call(number, a, b, c, d, e);
	return ((word_function *)(void *)NEXT(syscall))(number, a, b, c, d, e, f);
}
