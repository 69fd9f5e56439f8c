// The string functions that the libraries use, or that a compiler may call for them.
#include <stdint.h>
#include <string.h>

// Keeps the compiler from turning a loop into a call of the function that it is in.
#define OPAQUE(variable) __asm__("" : "+r"(variable))

typedef uint64_t __attribute__((may_alias, aligned(1))) loose_word;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void *memcpy(void *restrict into, const void *restrict from, size_t size)
{
	size_t at = 0;
	for (; size - at >= sizeof(loose_word); at += sizeof(loose_word)) {
		*(loose_word *)((char *)into + at) = *(const loose_word *)((const char *)from + at);
		OPAQUE(at);
	}
	for (; at < size; at++) {
		((char *)into)[at] = ((const char *)from)[at];
		OPAQUE(at);
	}
	return into;
}

void *memset(void *into, int byte, size_t size)
{
	for (size_t at = 0; at < size; at++) {
		((char *)into)[at] = (char)byte;
		OPAQUE(at);
	}
	return into;
}

int memcmp(const void *left, const void *right, size_t size)
{
	const unsigned char *a = left, *b = right;
	for (size_t at = 0; at < size; at++) {
		if (a[at] != b[at])
			return a[at] - b[at];
		OPAQUE(at);
	}
	return 0;
}

// clang calls this where only equality matters.
int bcmp(const void *left, const void *right, size_t size) __attribute__((alias("memcmp")));

size_t strnlen(const char *text, size_t most)
{
	size_t length = 0;
	for (; length < most && text[length]; length++)
		OPAQUE(length);
	return length;
}

size_t strlen(const char *text)
{
	size_t length = 0;
	for (; text[length]; length++)
		OPAQUE(length);
	return length;
}

int strncmp(const char *left, const char *right, size_t most)
{
	for (size_t at = 0; at < most; at++) {
		if (left[at] != right[at] || !left[at])
			return (unsigned char)left[at] - (unsigned char)right[at];
	}
	return 0;
}

int strcmp(const char *left, const char *right)
{
	while (*left && *left == *right)
		left++, right++;
	return (unsigned char)*left - (unsigned char)*right;
}

// From glibc 2.43 on, the name is also a macro.
char *(strrchr)(const char *text, int letter)
{
	const char *last = NULL;
	do
		last = *text == (char)letter ? text : last;
	while (*text++);
	return (char *)last;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
