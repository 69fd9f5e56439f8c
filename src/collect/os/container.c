#include "collect/os/container.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <sys/prctl.h>
#include <sys/stat.h>

// The kernel's PROC_PID_INIT_INO.
#define FIRST_PID_NAMESPACE 0xeffffffc

bool has_own_pid_namespace(void)
{
	struct stat own;
	return stat("/proc/self/ns/pid", &own) == 0 && own.st_ino != FIRST_PID_NAMESPACE;
}

bool has_seccomp_filter(void)
{
	return prctl(PR_GET_SECCOMP) > 0;
}

// One that shares the host's processes has a filter under Docker, and the variable in Kubernetes.
bool is_contained(void)
{
	return has_own_pid_namespace() || has_seccomp_filter() || getenv("KUBERNETES_SERVICE_HOST");
}

const char *if_contained(const char *text)
{
	return is_contained() ? text : "";
}

char *cure_by_opening_filter(const char *capability)
{
	return xasprintf("start the container with '--cap-add %s' (Kubernetes: "
			 "securityContext.capabilities.add: [%s])",
			 capability, capability);
}

char *cure_by_holding(const char *capability)
{
	scoped_free char *cure = cure_by_opening_filter(capability);
	return xasprintf("%s%s", cure, geteuid() ? " and '--user 0' (runAsUser: 0)" : "");
}
