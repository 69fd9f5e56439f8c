// Sends typed records from any thread to the library's service in the collector, in order within a
// thread. Once connected, nothing here waits, allocates or takes a lock; nothing changes errno.
#pragma once

#include "target/runtime/connect.h"

// Connects, and says whether there is a collector. Call it before the rest; again does no
// harm. Records are dropped while `most_backlog_bytes` of them wait to be read. A forked
// child connects by itself, at its first record.
bool runtime_open(size_t most_backlog_bytes);

// These two hold once runtime_open has succeeded.
struct board *runtime_board(void);
uint32_t runtime_options(void);

// Room for a payload of up to POOL_MOST_PAYLOAD_BYTES, aligned to 8. NULL if there is no collector;
// also, counted as a drop, if there is no room or a signal handler interrupted another record.
void *runtime_reserve(uint16_t type, size_t size);
// Publishes the record, whose size may have shrunk. It must follow each successful reserve.
void runtime_commit(size_t size);

// Changes with each connection, and so in a forked child; 0 while there is none.
uint32_t runtime_generation(void);
// Whether the collector has declined this process, or reads no more.
bool runtime_is_abandoned(void);
