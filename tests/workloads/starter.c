// starter [STEP...] WAY PROGRAM runs the program with the argument "child", in one of libc's ways.
// Steps: "chroot=FOLDER", "user=UID", "bare" for an empty environment.
// Right answer: its output and status are the program's. As "child" it calls tick 100 times.
#include "truth.h"
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

NAMED void tick(void)
{
	BURN(10);
}

static int tick_often(void *unused)
{
	for (int i = 0; i < 100; i++)
		tick();
	return unused != NULL;
}

static int status_of(pid_t child)
{
	int status;
	CHECK(waitpid(child, &status, 0) == child);
	return status != 0;
}

#define IS(name) (strcmp(way, name) == 0)

static int start(const char *way, char *path)
{
	static char stack[1 << 16] __attribute__((aligned(16))), command[4096];
	char *arguments[] = {path, "child", NULL};
	snprintf(command, sizeof(command), "%s child", path);
	pid_t child;
	if (IS("posix_spawn") || IS("posix_spawnp")) {
		CHECK(!(IS("posix_spawn") ? posix_spawn : posix_spawnp)(&child, path, NULL, NULL,
									arguments, environ));
		return status_of(child);
	}
	if (IS("system"))
		return system(command) != 0;
	if (IS("popen"))
		return pclose(popen(command, "w")) != 0;
	if (IS("clone"))
		return status_of(clone(tick_often, stack + sizeof(stack), SIGCHLD, NULL));
	if (IS("fork") && (child = fork()))
		return status_of(child);
	if (IS("vfork") && (child = vfork()))
		return status_of(child);
	if (IS("fork") || IS("vfork"))
		_exit(tick_often(NULL));
	return IS("execve")    ? execve(path, arguments, environ)
	       : IS("execv")   ? execv(path, arguments)
	       : IS("execvp")  ? execvp(path, arguments)
	       : IS("execvpe") ? execvpe(path, arguments, environ)
	       : IS("execl")   ? execl(path, path, "child", NULL)
	       : IS("execlp")  ? execlp(path, path, "child", NULL)
	       : IS("execle")  ? execle(path, path, "child", NULL, environ)
			       : fexecve(open(path, O_RDONLY), arguments, environ);
}

int main(int argc, char **argv)
{
	tick_often(NULL);
	if (argc == 2)
		return puts(argv[1]) < 0;
	for (int i = 1; i < argc - 2; i++) {
		if (strcmp(argv[i], "bare") == 0)
			environ = calloc(1, sizeof(char *));
		else if (strncmp(argv[i], "user=", strlen("user=")) == 0)
			CHECK(setuid((uid_t)atoi(strchr(argv[i], '=') + 1)) == 0);
		else
			CHECK(chroot(strchr(argv[i], '=') + 1) == 0 && chdir("/") == 0);
	}
	return start(argv[argc - 2], argv[argc - 1]);
}
