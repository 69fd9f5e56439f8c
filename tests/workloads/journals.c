/* Waits for twenty files in turn. Each takes the descriptor, and on most file systems the inode, of
 * the one before, and is deleted at once. Then it waits for a terminal through stdio.
 * Right answer: each file has the waits that are printed for it, which last 0.2 ms at scale 1. */
#include "truth.h"

#include <pthread.h>
#include <string.h>
#include <sys/file.h>

enum { JOURNALS = 20 };

static void *unlock(void *fd)
{
	usleep(scaled(200));
	CHECK(flock(*(int *)fd, LOCK_UN) == 0);
	return NULL;
}

NAMED void lock_journal(const char *name)
{
	int held = open(name, O_RDWR | O_CREAT | O_EXCL, 0600), wanted = open(name, O_RDWR);
	struct waiting wait = {0};
	pthread_t thread;
	CHECK(flock(held, LOCK_EX) == 0 && pthread_create(&thread, NULL, unlock, &held) == 0);
	ADD_WAIT(wait, CHECK(flock(wanted, LOCK_EX) == 0));
	CHECK(close(wanted) == 0 && unlink(name) == 0);
	CHECK(pthread_join(thread, NULL) == 0 && close(held) == 0);
	truth_wait(name, wait);
}

static void *type(void *fd)
{
	usleep(scaled(200));
	CHECK(write(*(int *)fd, "line\n", 5) == 5);
	return NULL;
}

NAMED void read_terminal(void)
{
	int keyboard = posix_openpt(O_RDWR | O_NOCTTY);
	CHECK(keyboard >= 0 && unlockpt(keyboard) == 0);
	FILE *terminal = fdopen(open(ptsname(keyboard), O_RDONLY | O_NOCTTY), "r");
	struct waiting wait = {0};
	pthread_t thread;
	char line[16];
	CHECK(terminal && pthread_create(&thread, NULL, type, &keyboard) == 0);
	ADD_WAIT(wait, CHECK(fgets(line, sizeof line, terminal)));
	CHECK(strcmp(line, "line\n") == 0 && pthread_join(thread, NULL) == 0);
	truth_wait(ptsname(keyboard), wait);
}

int main(int argc, char **argv)
{
	truth_init(argc, argv);
	for (int i = 1; i <= JOURNALS; i++) {
		char name[32];
		snprintf(name, sizeof name, "journal-%02d", i);
		lock_journal(name);
	}
	read_terminal();
	return truth_done();
}
