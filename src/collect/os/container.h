// Whether Kelvin runs in a container, and the settings that cure what is refused there.
#pragma once

#include <stdbool.h>

#define UNCONFINED_CURE                                                                            \
	"'--security-opt seccomp=unconfined' (Kubernetes: securityContext.seccompProfile.type: "   \
	"Unconfined)"

// These two follow another cure.
#define LOCKING_CURE                                                                               \
	"; start the container with '--ulimit memlock=-1' (Kubernetes: "                           \
	"securityContext.capabilities.add: [IPC_LOCK])"
#define DESCRIPTOR_CURE                                                                            \
	"; start the container with '--ulimit nofile=1048576' (Kubernetes: raise LimitNOFILE of "  \
	"the node's runtime)"

// Whether processes outside are hidden from Kelvin.
bool has_own_pid_namespace(void);
bool has_seccomp_filter(void);
// A guess, for choosing among cures.
bool is_contained(void);
// `text` in a container, and otherwise "".
const char *if_contained(const char *text);

// The caller frees both. A capability such as "SYS_PTRACE" opens the container's filter for every
// user, but only root also holds it.
char *cure_by_opening_filter(const char *capability);
char *cure_by_holding(const char *capability);
