#include "binary/symbols/demangle.h"

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/macros.h"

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

static const char *const clone_marks[] = {
	"cold",	      "constprop", "isra",   "part",	    "lto_priv",
	"localalias", "llvm",	   "__uniq", "specialized", "abi0",
};

static bool is_clone_mark(const char *word, size_t length)
{
	for (size_t i = 0; i < COUNT_OF(clone_marks); i++) {
		if (strlen(clone_marks[i]) == length && memcmp(word, clone_marks[i], length) == 0)
			return true;
	}
	return false;
}

size_t name_length_without_clones(const char *symbol)
{
	size_t kept = strlen(symbol);
	for (const char *end = symbol + kept, *dot;
	     (dot = memrchr(symbol, '.', (size_t)(end - symbol))) && dot > symbol; end = dot) {
		size_t length = (size_t)(end - dot) - 1;
		if (is_clone_mark(dot + 1, length))
			kept = (size_t)(dot - symbol);
		else if (strspn(dot + 1, "0123456789") < length)
			break;
	}
	return kept;
}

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
	// Outlined code, as "._omp_fn.0", is a function of its own.
	const char *suffix = strchrnul(symbol, '.'),
		   *end = symbol + name_length_without_clones(symbol);
	if (suffix < end)
		buffer_append(name, suffix, (size_t)(end - suffix));
	return true;
}

bool demangle(const char *symbol, size_t length, struct intern_pool *strings,
	      struct source_function *function)
{
	scoped_free char *whole = xstrndup(symbol, length);
	scoped(buffer) struct buffer name = {0};
	scoped(buffer) struct buffer full_name = {0};
	bool mangled = demangle_into(whole, &name, &full_name);
	function->full_name = intern_string(strings, mangled ? buffer_text(&full_name) : whole);
	whole[name_length_without_clones(whole)] = '\0';
	function->name = intern_string(strings, mangled ? buffer_text(&name) : whole);
	return mangled;
}
