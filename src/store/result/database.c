// sqlite3_serialize() and sqlite3_deserialize() would do, but builds before 3.36 lack them, RHEL's
// among them. So the buffer is the one file of a file system, and its address is its name.
#include "store/result/database.h"

#include "base/macros.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define FILE_SYSTEM "kelvin-buffer"

struct image_file {
	sqlite3_file base;
	struct buffer *image;
};

static struct buffer *image_of(sqlite3_file *file)
{
	return ((struct image_file *)file)->image;
}

static int read_image(sqlite3_file *file, void *into, int size, sqlite3_int64 offset)
{
	const struct buffer *image = image_of(file);
	size_t held = 0;
	if ((uint64_t)offset < image->size) {
		held = MIN((size_t)size, image->size - (size_t)offset);
		memcpy(into, image->data + offset, held);
	}
	memset((char *)into + held, 0, (size_t)size - held);
	return held == (size_t)size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int resize_image(sqlite3_file *file, sqlite3_int64 size)
{
	struct buffer *image = image_of(file);
	if ((size_t)size > image->size) {
		size_t more = (size_t)size - image->size;
		memset(buffer_reserve(image, more), 0, more);
	}
	image->size = (size_t)size;
	return SQLITE_OK;
}

static int write_image(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
	resize_image(file, MAX(offset + size, (sqlite3_int64)image_of(file)->size));
	memcpy(image_of(file)->data + offset, bytes, (size_t)size);
	return SQLITE_OK;
}

static int measure_image(sqlite3_file *file, sqlite3_int64 *size)
{
	*size = (sqlite3_int64)image_of(file)->size;
	return SQLITE_OK;
}

static int answer_zero(sqlite3_file *file)
{
	(void)file;
	return 0;
}

static int grant(sqlite3_file *file, int level)
{
	(void)file, (void)level;
	return SQLITE_OK;
}

static int find_no_lock(sqlite3_file *file, int *is_locked)
{
	(void)file;
	*is_locked = false;
	return SQLITE_OK;
}

static int know_no_control(sqlite3_file *file, int request, void *argument)
{
	(void)file, (void)request, (void)argument;
	return SQLITE_NOTFOUND;
}

static int open_image(sqlite3_vfs *system, const char *name, sqlite3_file *file, int flags,
		      int *granted_flags)
{
	static const sqlite3_io_methods methods = {
		.iVersion = 1,
		.xClose = answer_zero,
		.xRead = read_image,
		.xWrite = write_image,
		.xTruncate = resize_image,
		.xSync = grant,
		.xFileSize = measure_image,
		.xLock = grant,
		.xUnlock = grant,
		.xCheckReservedLock = find_no_lock,
		.xFileControl = know_no_control,
		.xSectorSize = answer_zero,
		.xDeviceCharacteristics = answer_zero,
	};
	(void)system;
	void *image;
	file->pMethods = NULL;
	if (!(flags & SQLITE_OPEN_MAIN_DB) || sscanf(name, "%p", &image) != 1)
		return SQLITE_CANTOPEN;
	*(struct image_file *)file = (struct image_file){{&methods}, image};
	if (granted_flags)
		*granted_flags = flags;
	return SQLITE_OK;
}

static int find_no_file(sqlite3_vfs *system, const char *name, int flags, int *exists)
{
	(void)system, (void)name, (void)flags;
	*exists = false;
	return SQLITE_OK;
}

static int delete_nothing(sqlite3_vfs *system, const char *name, int syncs)
{
	(void)system, (void)name, (void)syncs;
	return SQLITE_OK;
}

static int keep_name(sqlite3_vfs *system, const char *name, int room, char *whole_name)
{
	(void)system;
	snprintf(whole_name, (size_t)room, "%s", name);
	return SQLITE_OK;
}

static void register_file_system(void)
{
	static sqlite3_vfs system;
	system = *sqlite3_vfs_find(NULL); // for its clock and its random numbers
	system.zName = FILE_SYSTEM;
	system.szOsFile = sizeof(struct image_file);
	system.xOpen = open_image;
	system.xAccess = find_no_file;
	system.xDelete = delete_nothing;
	system.xFullPathname = keep_name;
	sqlite3_vfs_register(&system, false);
}

static bool open_database(sqlite3 **database, struct buffer *image, int flags)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, register_file_system);
	char name[32];
	snprintf(name, sizeof(name), "%p", (void *)image);
	return !sqlite3_open_v2(name, database, flags | SQLITE_OPEN_NOMUTEX, FILE_SYSTEM);
}

bool open_database_to_write(sqlite3 **database, struct buffer *image)
{
	return open_database(database, image, SQLITE_OPEN_READWRITE) &&
	       !sqlite3_exec(*database, "PRAGMA journal_mode = OFF", NULL, NULL, NULL);
}

static int allow_reading_alone(void *context, int action, const char *table, const char *column,
			       const char *database, const char *view)
{
	(void)context, (void)table, (void)column, (void)database;
	return !view && (action == SQLITE_SELECT || action == SQLITE_READ) ? SQLITE_OK
									   : SQLITE_DENY;
}

bool open_database_to_read(sqlite3 **database, struct buffer *image)
{
	return open_database(database, image, SQLITE_OPEN_READONLY) &&
#if SQLITE_VERSION_NUMBER >= 3031000
	       !sqlite3_db_config(*database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL) &&
	       !sqlite3_db_config(*database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL) &&
	       !sqlite3_drop_modules(*database, NULL) &&
#endif
	       !sqlite3_exec(*database, "PRAGMA cell_size_check = ON", NULL, NULL, NULL) &&
	       !sqlite3_set_authorizer(*database, allow_reading_alone, NULL);
}

void close_database(sqlite3 **database)
{
	sqlite3_close(*database);
}

void close_statement(sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
}
