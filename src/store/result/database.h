// An SQLite database whose file is a buffer, so that Kelvin does all the I/O itself.
#pragma once

#include "base/buffer.h"

#include <sqlite3.h>
#include <stdbool.h>

// The image must outlive the database, which needs closing even after a failure. An empty image is
// an empty database. There is no journal, so nothing can be rolled back.
bool open_database_to_write(sqlite3 **database, struct buffer *image);
// For an image that is not trusted: reading a table runs nothing that the schema defines.
bool open_database_to_read(sqlite3 **database, struct buffer *image);

void close_database(sqlite3 **database);
void close_statement(sqlite3_stmt **statement);
#define scoped_database __attribute__((cleanup(close_database)))
#define scoped_statement __attribute__((cleanup(close_statement)))
