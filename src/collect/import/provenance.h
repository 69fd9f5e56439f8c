// Whether a recording was made on this machine, and when. Where it has no build-ids, only this can
// show that a file or the kernel here is the one that it ran.
#pragma once

#include "collect/import/facts.h"

#include <sys/utsname.h>
#include <time.h>

struct provenance {
	const struct recorded_facts *facts;
	struct utsname here;
	int64_t written_ns; // since 1970, of the recording's file; INT64_MAX for a pipe
	uint64_t now_ns;    // the time of the latest record, which the importer keeps up
};

void provenance_init(struct provenance *provenance, const struct recorded_facts *facts, int fd);

// By all signs, it was made here since the machine last started.
bool provenance_is_this_boot(const struct provenance *provenance);
// Whether an open file is that very inode, and has not changed since the latest record.
bool provenance_is_same_file(const struct provenance *provenance, int fd,
			     const struct inode_identity *mapped);
// Whether the file at a mapping's path took the mapped one's place while perf was still recording.
bool provenance_was_replaced(const struct provenance *provenance, const char *path,
			     const struct inode_identity *mapped);
// Whether a file's time, since 1970, is before the latest record.
bool provenance_is_past(const struct provenance *provenance, struct timespec time);
