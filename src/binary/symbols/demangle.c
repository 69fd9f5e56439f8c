#include "binary/symbols/demangle.h"

#include "base/buffer.h"
#include "base/cleanup.h"

#include <ctype.h>
#include <setjmp.h>

// Keeps out libiberty's main header, whose allocation functions have the names of ours.
#define LIBIBERTY_H
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>
#else
#include <ansidecl.h>
#include <demangle.h>
#endif

#ifndef DMGL_NO_RECURSE_LIMIT // It came with the limit.
#define DMGL_NO_RECURSE_LIMIT 0
#endif

// The demangler's use of the stack grows with the symbol, and its output can grow exponentially.
// A name beyond either limit stays mangled.
enum { MOST_MANGLED_BYTES = 8 << 10, MOST_DEMANGLED_BYTES = 256 << 10 };

struct output {
	struct buffer *text;
	jmp_buf too_long;
};

static void append_piece(const char *piece, size_t size, void *context)
{
	struct output *output = context;
	if (output->text->size + size > MOST_DEMANGLED_BYTES)
		longjmp(output->too_long, 1);
	buffer_append(output->text, piece, size);
}

static bool run_demangler(int (*demangler)(const char *, int, demangle_callbackref, void *),
			  const char *symbol, int options, struct buffer *text)
{
	struct output output = {text};
	text->size = 0;
	if (setjmp(output.too_long))
		return false;
	return demangler(symbol, options, append_piece, &output);
}

static bool demangle_into(const char *symbol, struct buffer *name, struct buffer *full_name)
{
	if (symbol[0] != '_' || strlen(symbol) > MOST_MANGLED_BYTES)
		return false;
#ifndef LACKS_RUST_DEMANGLER
	// Rust's older symbols are also valid C++ ones.
	if (run_demangler(rust_demangle_callback, symbol, 0, name)) {
		buffer_append(full_name, name->data, name->size);
		return true;
	}
#endif
	// libiberty's own limit refuses symbols of 1 KB, which templates often pass.
	const int options = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
	if (!run_demangler(cplus_demangle_v3_callback, symbol, options | DMGL_PARAMS, full_name) ||
	    !run_demangler(cplus_demangle_v3_callback, symbol, options, name))
		return false;
	// Any other suffix, as ".avx2", tells functions apart.
	const char *suffix = strchrnul(symbol, '.'),
		   *end = symbol + name_length_without_clones(symbol);
	if (suffix < end)
		buffer_append(name, suffix, (size_t)(end - suffix));
	return true;
}

// GCC gives the parts of a coroutine one parameter, whose type is named after the coroutine's own
// symbol: "_Z1fPZ1fvE11_Z1fv.Frame.actor" becomes "_Z1fv.actor".
static void unwrap_coroutine(char *symbol)
{
	char *frame = strstr(symbol, ".Frame");
	if (!frame || *symbol != '_')
		return;
	const char *end = frame + strlen(".Frame");
	for (char *number = symbol, *inner; number < frame; number++) {
		if (!isdigit((unsigned char)*number))
			continue;
		size_t type_length = strtoul(number, &inner, 10);
		if (type_length == (size_t)(end - inner) && *inner == '_') {
			size_t length = (size_t)(frame - inner);
			memmove(symbol, inner, length);
			memmove(symbol + length, end, strlen(end) + 1);
			return;
		}
	}
}

bool demangle(const char *symbol, size_t length, struct intern_pool *strings,
	      struct source_function *function)
{
	scoped_free char *whole = xstrndup(symbol, length);
	if (length <= MOST_MANGLED_BYTES)
		unwrap_coroutine(whole);
	scoped(buffer) struct buffer name = {0};
	scoped(buffer) struct buffer full_name = {0};
	bool mangled = demangle_into(whole, &name, &full_name);
	function->full_name = intern_string(strings, mangled ? buffer_text(&full_name) : whole);
	whole[name_length_without_clones(whole)] = '\0';
	function->name = intern_string(strings, mangled ? buffer_text(&name) : whole);
	return mangled;
}
