// All that Kelvin says on stderr. Each message is one line after the program's prefix, with any
// control character, a newline too, made harmless. Any thread may speak.
#pragma once

#include "base/error.h"
#include "base/listener.h"

enum exit_code { EXIT_DONE = 0, EXIT_USAGE = 1, EXIT_FAILED = 2 };

// Chooses the prefix (Kelvin's for NULL) and colours, and makes running out of memory an ordinary
// failure.
void messages_init(const char *argv0);
// Whether the program was called as vtune or amplxe-cl, whose scripts expect tabs in CSV.
bool messages_called_as_vtune(void);
// Hides the levels below this one; at first, MESSAGE_LOG alone. Progress counts as MESSAGE_INFO.
void messages_show_from(enum message_level level);
// From now on appends every message, shown or not, to this descriptor, which it takes over.
// It starts with what an earlier log holds, if that can be read.
void messages_log_to(int fd);

// For the libraries: shows messages, and the progress of long work on a terminal.
extern const struct listener messages_listener;
#define say(level, ...) tell(&messages_listener, level, __VA_ARGS__)

// These print the error and its hint, and free it. The first gives the exit code that it calls for.
enum exit_code messages_fail(struct error *err);
void messages_warn(struct error *err);

// Whether to colour what is written to this descriptor.
bool wants_colour(int fd);
