/* Does what it can to the memory that it shares with the collector, which it asks for as Kelvin's
 * libraries do. Usage: vandal DEED [ARGUMENT]. Root is dropped first. */
#include "truth.h"

#include "analysis/annotations/announcements.h"
#include "analysis/calls/call_counts.h"
#include "analysis/waits/messages.h"
#include "base/sync_type.h"
#include "target/shm/board.h"
#include "target/shm/channel.h"
#include "target/shm/pool.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NOBODY = 65534, CHUNKS = 4 };

static struct pool_view pool;
static int board_fd, pool_fd;
static atomic_bool is_over;

NAMED void survivor(void)
{
	BURN(60000000);
}

static void receive(int socket, void *bytes, size_t size, int fds[2])
{
	union channel_rights rights;
	struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
				 .msg_iovlen = 1,
				 .msg_control = &rights,
				 .msg_controllen = sizeof rights};
	CHECK(recvmsg(socket, &message, 0) == (ssize_t)size);
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	CHECK(header);
	memcpy(fds, CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
}

static void *map(int fd, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(memory != MAP_FAILED);
	return memory;
}

static int call(const char *library, enum channel_purpose purpose)
{
	struct sockaddr_un address;
	socklen_t length = channel_address(getenv(CHANNEL_VARIABLE), &address);
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0), fds[2] = {-1, -1};
	CHECK(connect(fd, (struct sockaddr *)&address, length) == 0);
	struct channel_request request = {CHANNEL_VERSION, purpose};
	strcpy(request.library, library);
	struct channel_reply reply;
	CHECK(send(fd, &request, sizeof request, 0) > 0);
	receive(fd, &reply, sizeof reply, fds);
	board_fd = fds[0];
	pool_fd = fds[1];
	if (purpose == CHANNEL_RECORDS)
		pool = (struct pool_view){map(pool_fd, POOL_PAGE_BYTES), reply.pool_extents};
	return fd;
}

/* Either would make the collector's own mapping raise SIGBUS, or its writes fail. */
static void fail_to_resize(int fd)
{
	CHECK(ftruncate(fd, 0) != 0 && ftruncate(fd, (off_t)1 << 40) != 0);
	CHECK(fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE) != 0 || write(fd, "", 1) < 0);
}

static void scribble(void *memory, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((volatile uint8_t *)memory)[i] = (uint8_t)random();
}

static void fill_chunk(uint32_t index, pid_t tid, uint16_t type, const void *payload, uint32_t size,
		       size_t count)
{
	struct pool_chunk *chunk = pool_chunk_at(&pool, index);
	struct pool_record record = pool_record_of(type, size);
	for (size_t i = 0; i < count; i++) {
		uint8_t *place = chunk->records + i * pool_record_bytes(size);
		memcpy(mempcpy(place, &record, sizeof record), payload, size);
	}
	pool.header->taken[index / POOL_EXTENT_CHUNKS] |= 1U << index % POOL_EXTENT_CHUNKS;
	chunk->tid = tid;
	chunk->filled = count * pool_record_bytes(size) | POOL_CHUNK_CLOSED;
	chunk->sequence = ++pool.header->last_sequence;
}

/* Turns sizes and indexes bad and good again, to be caught between a check and a use. */
static void *flicker(void *unused)
{
	for (unsigned turn = 0; !is_over; turn++) {
		struct pool_chunk *chunk = pool_chunk_at(&pool, turn % CHUNKS);
		_Atomic uint32_t *words[] = {&chunk->filled, (_Atomic uint32_t *)&chunk->tid,
					     (_Atomic uint32_t *)chunk->records + random() % 24};
		_Atomic uint32_t *word = words[random() % 3];
		uint32_t good = atomic_exchange(word, 0x7fffff00U >> random() % 16);
		BURN(20);
		*word = good;
	}
	return unused;
}

static void race(const char *library)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, flicker, NULL) == 0);
	for (double end = wall_now() + 0.3; wall_now() < end;) {
		int64_t now = clock_ns(CLOCK_MONOTONIC);
		uint32_t index = random() % CHUNKS;
		struct wait_call wait = {now, now, SYNC_MUTEX, .subject = (uintptr_t)&pool};
		if (strcmp(library, ITT_LIBRARY) == 0)
			fill_chunk(index, getpid(), ANNOUNCE_MARKER, &(struct announcement){now},
				   sizeof(struct announcement), 50);
		else
			fill_chunk(index, getpid(), WAIT_CALL, &wait, sizeof wait, 50);
	}
	is_over = true;
	pthread_join(thread, NULL);
}

static void ruin_pool(const char *library)
{
	call(library, CHANNEL_RECORDS);
	fail_to_resize(board_fd);
	fail_to_resize(pool_fd);
	race(library);
	CHECK(fallocate(pool_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 1 << 30) == 0);
	survivor();
	scribble(pool.header, POOL_PAGE_BYTES);
	for (uint32_t index = 0; index < POOL_EXTENT_CHUNKS; index++)
		scribble(pool_chunk_at(&pool, index), 4096);
}

/* Claims that a thread of the collector's waited for a file, under each likely descriptor,
 * with a path and without. */
static void pry(void)
{
	call(INTERPOSE_LIBRARY, CHANNEL_RECORDS);
	for (uint32_t fd = 0; fd < POOL_EXTENT_CHUNKS; fd++) {
		int64_t now = clock_ns(CLOCK_MONOTONIC);
		struct {
			struct wait_call call;
			char path[8];
		} wait = {{now, now, SYNC_FILE, fd % 2 ? 0 : 8, fd / 2}, "claimed"};
		fill_chunk(fd, getppid(), WAIT_CALL, &wait, sizeof wait, 1);
	}
}

/* Gets the plan of this program, and sends counters for it: those given, or else new ones. */
static int start_counting(int counters, struct plan_header *plan)
{
	int socket = call(COUNTER_LIBRARY, CHANNEL_DIALOGUE), fds[2];
	struct count_message message = {.is_program = 1, .address = (uintptr_t)survivor};
	struct count_answer answer;
	CHECK(send(socket, &message, sizeof message, 0) > 0);
	receive(socket, &answer, sizeof answer, fds);
	CHECK(pread(fds[0], plan, sizeof *plan, 0) > 0 && pwrite(fds[0], "", 1, 0) < 0);
	fail_to_resize(fds[0]);
	if (counters < 0) {
		counters = memfd_create("counters", MFD_ALLOW_SEALING);
		CHECK(ftruncate(counters, plan->counter_bytes) == 0);
		map(counters, plan->counter_bytes); /* or the collector would seal them */
	}
	message = (struct count_message){answer.token, .type = COUNT_STARTED, answer.plan};
	struct msghdr header = {.msg_iov = &(struct iovec){&message, sizeof message},
				.msg_iovlen = 1};
	union channel_rights rights;
	channel_attach(&header, &rights, &counters, 1);
	CHECK(sendmsg(socket, &header, 0) > 0);
	return counters;
}

int main(int argc, char **argv)
{
	CHECK(argc > 1 && (getuid() || (setgid(NOBODY) == 0 && setuid(NOBODY) == 0)));
	struct plan_header plan;
	int ends[2];
#define ON(deed) if (strcmp(argv[1], deed) == 0)
	ON("itt") ruin_pool(ITT_LIBRARY);
	ON("waits") ruin_pool(INTERPOSE_LIBRARY);
	ON("pry") pry();
	ON("board") call(ITT_LIBRARY, CHANNEL_RECORDS), scribble(map(board_fd, 4096), BOARD_BYTES);
	ON("honest") start_counting(-1, &plan);
	ON("scribble") scribble(map(start_counting(-1, &plan), 4096), 4096);
	ON("truncate") CHECK(ftruncate(start_counting(-1, &plan), 0) == 0);
	ON("grow") CHECK(ftruncate(start_counting(-1, &plan), (off_t)1 << 40) == 0);
	ON("pipe") CHECK(pipe(ends) == 0), start_counting(ends[0], &plan);
	ON("file") start_counting(open(argv[2], O_RDWR), &plan);
	survivor();
	return truth_done();
}
