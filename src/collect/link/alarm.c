#include "collect/link/alarm.h"

#include <limits.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

// A target that overwrites the futex can make the thread miss its end, but only for this long.
#define LONGEST_WAIT_NS (5 * NS_PER_SECOND)

static void wake_all(struct board *board)
{
	syscall(SYS_futex, &board->alarm, FUTEX_WAKE, INT_MAX);
}

// The kernel marks a robust futex when its owner dies, even of SIGKILL. A robust mutex would do the
// same, but keeps pointers beside the futex, where a target could overwrite them.
static bool request_death_notice(struct alarm *a)
{
	a->notice_entry.next = &a->death_notice.list;
	a->death_notice = (struct robust_list_head){
		{&a->notice_entry},
		(long)((uintptr_t)&a->board->alarm - (uintptr_t)&a->notice_entry)};
	return syscall(SYS_set_robust_list, &a->death_notice, sizeof(a->death_notice)) == 0;
}

static void *listen_for_rings(void *alarm)
{
	struct alarm *a = alarm;
	if (!request_death_notice(a))
		return NULL;
	a->owner = (uint32_t)syscall(SYS_gettid);
	struct timespec longest = timespec_of(LONGEST_WAIT_NS);
	for (uint32_t seen; seen = a->board->alarm, !a->is_closing;) {
		if (seen & FUTEX_WAITERS)
			eventfd_write(a->fd, 1);
		syscall(SYS_futex, &a->board->alarm, FUTEX_WAIT, seen, &longest);
	}
	return NULL;
}

bool alarm_prepare(struct alarm *a, struct board *board)
{
	if (a->board)
		return true;
	a->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (a->fd < 0)
		return false;
	a->board = board;
	if (pthread_create(&a->thread, NULL, listen_for_rings, a) == 0)
		return true;
	close(a->fd);
	a->board = NULL;
	return false;
}

void alarm_deinit(struct alarm *a)
{
	if (!a->board)
		return;
	a->is_closing = true;
	a->board->alarm = FUTEX_OWNER_DIED;
	wake_all(a->board);
	pthread_join(a->thread, NULL);
	close(a->fd);
	*a = (struct alarm){0};
}

// A resume changes the board and then reads the alarm, and this does the reverse. So at least one
// of the two sees what the other did.
bool alarm_set(struct alarm *a)
{
	if (!a->owner)
		return false;
	a->board->alarm = a->owner;
	a->is_set = true;
	if (!board_change_pauses(a->board->change))
		alarm_clear(a);
	return a->is_set;
}

bool alarm_has_rung(const struct alarm *a)
{
	if (!a->is_set)
		return false;
	// The thread may tell of a ring only after it has been answered.
	eventfd_read(a->fd, &(eventfd_t){0});
	return a->board->alarm != a->owner;
}

bool alarm_was_given_up(const struct alarm *a)
{
	return a->is_set && !a->board->alarm;
}

void alarm_clear(struct alarm *a)
{
	a->is_set = false;
	if (a->board && a->board->alarm && atomic_exchange(&a->board->alarm, 0))
		wake_all(a->board);
}

void alarm_add_fds(const struct alarm *a, struct poll_set *set)
{
	if (a->is_set)
		vec_push(set, (struct pollfd){a->fd, POLLIN});
}
