#include "target/runtime/records.h"

#include "base/clock.h"
#include "base/macros.h"
#include "target/runtime/filters.h"
#include "target/runtime/keep_errno.h"
#include "target/shm/pool.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

// Before glibc 2.34, only a program with threads has these.
FROM_LIBC(pthread_key_create)
FROM_LIBC(pthread_key_delete)
FROM_LIBC(pthread_setspecific)

#define NO_KEY ((pthread_key_t)-1)

enum connection_state { UNCONNECTED, CONNECTING, CONNECTED, REFUSED };

// The kernel zeroes this in the child of any kind of fork.
struct process_state {
	_Atomic uint32_t generation; // 0 until connected
	_Atomic enum connection_state state;
	struct pool_view pool;
};

struct thread_state {
	struct pool_chunk *chunk; // belongs to the pool of `generation`
	uint32_t generation, filled;
	uint16_t type;
	volatile bool is_writing;
};

static struct {
	_Atomic(struct process_state *) process;
	_Atomic int64_t most_backlog_bytes;
	_Atomic pthread_key_t thread_end;
	struct board *board;
	uint32_t options, last_generation;
} library = {.thread_end = NO_KEY};

static RUNTIME_THREAD_LOCAL struct thread_state self;

static void map_first_extent(struct pool_view *pool)
{
	pool_chunk_at(pool, POOL_EXTENT_CHUNKS - 1);
}

void map_records_ahead(void)
{
	KEEP_ERRNO;
	if (runtime_generation())
		map_first_extent(&library.process->pool);
}

static bool connect_pool(struct process_state *process)
{
	struct runtime_connection connection;
	if (!runtime_connect(CHANNEL_RECORDS, &connection))
		return false;
	void *header = mmap(NULL, POOL_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
			    connection.pool_fd, 0);
	runtime_hang_up(&connection);
	if (header == MAP_FAILED)
		return false;
	// The pieces inherit both.
	madvise(header, POOL_PAGE_BYTES, MADV_DONTFORK);
	madvise(header, POOL_PAGE_BYTES, MADV_DONTDUMP);
	process->pool.header = header;
	process->pool.extent_count = MIN(connection.reply.pool_extents, POOL_MOST_EXTENTS);
	// A library that is not preloaded cannot see a seccomp filter coming.
	if (runtime_library.is_loaded_on_demand)
		map_first_extent(&process->pool);
	else
		process->pool.grows_unlocked = true;
	library.board = connection.board;
	library.options = connection.reply.options;
	process->generation = ++library.last_generation;
	return true;
}

// A wait for another thread ends when that one's patience with the collector does.
static bool ensure_connected(struct process_state *process)
{
	enum connection_state state = UNCONNECTED;
	if (atomic_compare_exchange_strong(&process->state, &state, CONNECTING))
		process->state = connect_pool(process) ? CONNECTED : REFUSED;
	while (process->state == CONNECTING)
		kernel_sleep_ns(100 * NS_PER_US);
	return process->state == CONNECTED;
}

static void close_chunk(struct process_state *process)
{
	if (self.chunk && self.generation == process->generation) {
		process->pool.header->backlog_bytes += pool_backlog_of(self.filled);
		atomic_store_explicit(&self.chunk->filled, self.filled | POOL_CHUNK_CLOSED,
				      memory_order_release);
	}
	self.chunk = NULL;
}

static void begin_writing(void)
{
	self.is_writing = true;
	atomic_signal_fence(memory_order_seq_cst);
}

static void end_writing(void)
{
	atomic_signal_fence(memory_order_seq_cst);
	self.is_writing = false;
}

static void end_thread(void *process)
{
	begin_writing();
	close_chunk(process);
	end_writing();
}

static struct pool_chunk *take_free_chunk(struct pool_view *pool)
{
	for (uint32_t extent = 0; extent < pool->extent_count; extent++) {
		_Atomic uint32_t *taken = &pool->header->taken[extent];
		for (uint32_t seen = *taken; seen != UINT32_MAX;) {
			uint32_t bit = (uint32_t)__builtin_ctz(~seen);
			struct pool_chunk *chunk =
				pool_chunk_at(pool, extent * POOL_EXTENT_CHUNKS + bit);
			if (!chunk || atomic_compare_exchange_weak(taken, &seen, seen | 1U << bit))
				return chunk;
		}
	}
	return NULL;
}

static void count_drop(struct process_state *process)
{
	if (process->generation)
		atomic_fetch_add_explicit(&process->pool.header->dropped, 1, memory_order_relaxed);
}

static __attribute__((noinline)) bool open_chunk(struct process_state *process)
{
	KEEP_ERRNO;
	close_chunk(process);
	if (!process->generation && (process->state == REFUSED || !ensure_connected(process)))
		return false;
	struct pool_header *header = process->pool.header;
	if (header->is_abandoned)
		return false;
	if (header->backlog_bytes < library.most_backlog_bytes)
		self.chunk = take_free_chunk(&process->pool);
	if (!self.chunk) {
		count_drop(process);
		return false;
	}
	self.generation = process->generation;
	self.chunk->filled = self.filled = 0;
	self.chunk->tid = (int32_t)syscall(SYS_gettid);
	self.chunk->sequence = ++header->last_sequence;
	if (library.thread_end != NO_KEY)
		pthread_setspecific(library.thread_end, process);
	return true;
}

void *runtime_reserve(uint16_t type, size_t size)
{
	struct process_state *process = library.process;
	if (!process)
		return NULL;
	if (self.is_writing || size > POOL_MOST_PAYLOAD_BYTES) {
		count_drop(process);
		return NULL;
	}
	begin_writing();
	bool has_room = self.chunk &&
			self.generation ==
				atomic_load_explicit(&process->generation, memory_order_relaxed) &&
			self.filled + pool_record_bytes(size) <= POOL_CHUNK_ROOM;
	if (!has_room && !open_chunk(process)) {
		end_writing();
		return NULL;
	}
	self.type = type;
	return self.chunk->records + self.filled + sizeof(struct pool_record);
}

void runtime_commit(size_t size)
{
	*(struct pool_record *)(self.chunk->records + self.filled) =
		pool_record_of(self.type, (uint32_t)size);
	self.filled += (uint32_t)pool_record_bytes(size);
	// Pairs with the collector's acquire, made before it copies the records out.
	atomic_store_explicit(&self.chunk->filled, self.filled, memory_order_release);
	end_writing();
}

// Threads may race here, and those that lose take back what they made.
static bool prepare(void)
{
	pthread_key_t key = NO_KEY, no_key = NO_KEY;
	if (pthread_key_create && pthread_key_create(&key, end_thread))
		return false;
	if (key != NO_KEY && !atomic_compare_exchange_strong(&library.thread_end, &no_key, key))
		pthread_key_delete(key);
	struct process_state *none = NULL;
	struct process_state *process = mmap(NULL, sizeof(*process), PROT_READ | PROT_WRITE,
					     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (process != MAP_FAILED &&
	    (madvise(process, sizeof(*process), MADV_WIPEONFORK) ||
	     !atomic_compare_exchange_strong(&library.process, &none, process)))
		munmap(process, sizeof(*process));
	return library.process;
}

bool runtime_open(size_t most_backlog_bytes)
{
	KEEP_ERRNO;
	if (!libc_is_present())
		return false;
	if (self.is_writing)
		return runtime_generation();
	library.most_backlog_bytes = (int64_t)most_backlog_bytes;
	begin_writing();
	bool is_open = (library.process || prepare()) && ensure_connected(library.process);
	end_writing();
	return is_open;
}

struct board *runtime_board(void)
{
	return library.board;
}

uint32_t runtime_options(void)
{
	return library.options;
}

uint32_t runtime_generation(void)
{
	struct process_state *process = library.process;
	return process ? atomic_load_explicit(&process->generation, memory_order_acquire) : 0;
}

bool runtime_is_abandoned(void)
{
	const struct process_state *process = library.process;
	return process && (process->state == REFUSED ||
			   (process->generation && process->pool.header->is_abandoned));
}
