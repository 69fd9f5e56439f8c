// The system calls of the libraries, under libc's names.
#include "base/clock.h"
#include "base/macros.h"
#include "target/runtime/connect.h"
#include "target/runtime/filters.h"
#include "target/runtime/symbols.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

enum { LAST_ERRNO = 4095 };

#ifdef __x86_64__
#define VDSO_CLOCK "__vdso_clock_gettime"

long kernel_trap(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}
#else
#define VDSO_CLOCK "__kernel_clock_gettime"

long kernel_trap(long number, long a, long b, long c, long d, long e, long f)
{
	register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
	register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
	register long x8 __asm__("x8") = number;
	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
			 : "memory");
	return x0;
}
#endif

static long with_errno(long result)
{
	if (result >= 0 || result < -LAST_ERRNO)
		return result;
	errno = (int)-result;
	return -1;
}

long kernel_call(long number, ...)
{
	long words[6];
	va_list arguments;
	va_start(arguments, number);
	for (size_t i = 0; i < COUNT_OF(words); i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	if (!filters_allow(number, words)) {
		runtime_note_omission(OMITTED_FOR_FILTER);
		return with_errno(-EPERM);
	}
	return with_errno(
		kernel_trap(number, words[0], words[1], words[2], words[3], words[4], words[5]));
}

void kernel_sleep_ns(long ns)
{
	struct timespec length = timespec_of(ns);
	syscall(SYS_nanosleep, &length);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	return (void *)syscall(SYS_mmap, address, size, (long)protection, (long)flags, (long)fd,
			       offset);
}

void *mremap(void *address, size_t size, size_t new_size, int flags, ...)
{
	va_list more;
	va_start(more, flags);
	void *wanted = flags & MREMAP_FIXED ? va_arg(more, void *) : NULL;
	va_end(more);
	return (void *)syscall(SYS_mremap, address, size, new_size, (long)flags, wanted);
}

int munmap(void *address, size_t size)
{
	return (int)syscall(SYS_munmap, address, size);
}

// Nothing is lost where a filter forbids it, so that is no omission.
int munlock(const void *address, size_t size)
{
	bool is_allowed = filters_allow(SYS_munlock, (long[6]){(long)address, (long)size});
	return is_allowed ? (int)syscall(SYS_munlock, address, size) : -1;
}

int madvise(void *address, size_t size, int advice)
{
	return (int)syscall(SYS_madvise, address, size, advice);
}

// On 64-bit machines the kernel's layout is that of the header.
typedef int clock_reader(clockid_t clock, struct timespec *now);

static int ask_kernel(clockid_t clock, struct timespec *now)
{
	return (int)syscall(SYS_clock_gettime, clock, now);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
	static clock_reader *_Atomic known;
	clock_reader *reader = known;
	if (!reader)
		known = reader = (clock_reader *)symbol_first(VDSO_CLOCK) ?: ask_kernel;
	// The vDSO would only pass the others on.
	bool is_direct = clock == CLOCK_MONOTONIC && filters_allow_clock();
	return is_direct ? reader(clock, now) : ask_kernel(clock, now);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
