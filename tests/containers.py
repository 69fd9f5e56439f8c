"""Stand-ins for containers: namespaces from bubblewrap, and a model of Docker's defaults.

The model follows seccomp/default.json of github.com/moby/profiles, for x86-64. It is stricter only
in leaving out other kinds of socket, and calls that are newer than this machine's headers.
"""

import errno
import re
import shutil
import socket
import struct
import subprocess
from functools import cache
from pathlib import Path

import pytest
from harness import children_of

ALLOWED = """
accept accept4 access adjtimex alarm arch_prctl bind brk capget capset chdir chmod chown
clock_adjtime clock_getres clock_gettime clock_nanosleep close close_range connect copy_file_range
creat dup dup2 dup3 epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd
eventfd2 execve execveat exit exit_group faccessat faccessat2 fadvise64 fallocate fanotify_mark
fchdir fchmod fchmodat fchown fchownat fcntl fdatasync fgetxattr flistxattr flock fork fremovexattr
fsetxattr fstat fstatfs fsync ftruncate futex futex_waitv futimesat get_robust_list get_thread_area
getcpu getcwd getdents getdents64 getegid geteuid getgid getgroups getitimer getpeername getpgid
getpgrp getpid getppid getpriority getrandom getresgid getresuid getrlimit getrusage getsid
getsockname getsockopt gettid gettimeofday getuid getxattr inotify_add_watch inotify_init
inotify_init1 inotify_rm_watch io_cancel io_destroy io_getevents io_pgetevents io_setup io_submit
ioctl ioprio_get ioprio_set kill landlock_add_rule landlock_create_ruleset landlock_restrict_self
lchown lgetxattr link linkat listen listxattr llistxattr lremovexattr lseek lsetxattr lstat madvise
membarrier memfd_create memfd_secret mincore mkdir mkdirat mknod mknodat mlock mlock2 mlockall mmap
modify_ldt mprotect mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink mremap
msgctl msgget msgrcv msgsnd msync munlock munlockall munmap name_to_handle_at nanosleep newfstatat
open openat openat2 pause pidfd_open pidfd_send_signal pipe pipe2 pkey_alloc pkey_free pkey_mprotect
poll ppoll prctl pread64 preadv preadv2 prlimit64 process_mrelease process_vm_readv
process_vm_writev pselect6 ptrace pwrite64 pwritev pwritev2 read readahead readlink readlinkat readv
recvfrom recvmmsg recvmsg remap_file_pages removexattr rename renameat renameat2 restart_syscall
rmdir rseq rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn rt_sigsuspend
rt_sigtimedwait rt_tgsigqueueinfo sched_get_priority_max sched_get_priority_min sched_getaffinity
sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval sched_setaffinity
sched_setattr sched_setparam sched_setscheduler sched_yield seccomp select semctl semget semop
semtimedop sendfile sendmmsg sendmsg sendto set_robust_list set_thread_area set_tid_address setfsgid
setfsuid setgid setgroups setitimer setpgid setpriority setregid setresgid setresuid setreuid
setrlimit setsid setsockopt setuid setxattr shmat shmctl shmdt shmget shutdown sigaltstack signalfd
signalfd4 socketpair splice stat statfs statx symlink symlinkat sync sync_file_range syncfs sysinfo
tee tgkill time timer_create timer_delete timer_getoverrun timer_gettime timer_settime
timerfd_create timerfd_gettime timerfd_settime times tkill truncate umask uname unlink unlinkat
utime utimensat utimes vfork vmsplice wait4 waitid write writev
"""
DEFAULT_CAPABILITIES = """
AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW SETFCAP SETGID
SETPCAP SETUID SYS_CHROOT
"""
ALLOWED_BY_CAPABILITY = {
    "PERFMON": "perf_event_open",
    "SYS_CHROOT": "chroot",
    "SYS_PTRACE": "kcmp pidfd_getfd process_madvise process_vm_readv process_vm_writev ptrace",
    "SYSLOG": "syslog",
}
FIRST_ARGUMENTS = {
    "personality": [0, 8, 0x20000, 0x20008, 0xFFFFFFFF],
    "socket": [socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK],
}
NAMESPACE_FLAGS = 0x7E020000

LOAD, IF_EQUAL, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
NUMBER, FIRST_ARGUMENT = 0, 16
ALLOW, FAIL = 0x7FFF0000, 0x50000


@cache
def call_numbers():
    macros = subprocess.check_output(
        ["cc", "-E", "-dM", "-"], input="#include <sys/syscall.h>", text=True
    )
    return {name: int(number) for name, number in re.findall(r"__NR_(\w+) (\d+)", macros)}


def seccomp_filter(capabilities, refused):
    def verdict(action):
        return [(RETURN, 0, 0, action)]

    def on_call(name, steps):
        return [(IF_EQUAL, 0, len(steps), call_numbers()[name]), *steps]

    steps = [(LOAD, 0, 0, NUMBER)]
    for name in refused:
        steps += on_call(name, verdict(FAIL | errno.EPERM))
    added = [ALLOWED_BY_CAPABILITY.get(capability, "") for capability in capabilities]
    for name in " ".join([ALLOWED, *added]).split():
        steps += on_call(name, verdict(ALLOW))
    tests = {
        name: [(IF_EQUAL, len(values) - i, 0, value) for i, value in enumerate(values)]
        for name, values in FIRST_ARGUMENTS.items()
    }
    tests["clone"] = [(IF_ANY_BIT, 0, 1, NAMESPACE_FLAGS)]
    for name, jumps in tests.items():
        ends = verdict(FAIL | errno.EPERM) + verdict(ALLOW)
        steps += on_call(name, [(LOAD, 0, 0, FIRST_ARGUMENT), *jumps, *ends])
    steps += on_call("clone3", verdict(FAIL | errno.ENOSYS)) + verdict(FAIL | errno.EPERM)
    return b"".join(struct.pack("HBBI", *step) for step in steps).hex()


def docker_defaults(kelvin, build, cap_add=(), refused=()):
    """The start of a command line that has Docker's filter and, for root, its capabilities."""
    capabilities = [*DEFAULT_CAPABILITIES.split(), *cap_add]
    kept = ",".join(f"+{name.lower()}" for name in capabilities)
    bounds = ["setpriv", f"--bounding-set=-all,{kept}"] if kelvin.user.is_root else []
    return [*bounds, build("under_filter"), seccomp_filter(capabilities, refused)]


def need_namespaces(kelvin):
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    if kelvin.run_program("unshare", "--user", "true", status=None).returncode:
        pytest.skip("this user cannot make namespaces")


def bubblewrap(kelvin, *options):
    """The start of a command line for a root of its own that has the host's programs."""
    need_namespaces(kelvin)
    command = ["bwrap", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"]
    for folder in "/usr/bin", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/sys":
        command += ["--dir", folder, "--ro-bind", folder, folder]
    for name in "bin", "lib", "lib64":
        command += ["--symlink", f"usr/{name}", f"/{name}"]
    return [*command, *options]


def descendant_named(pid, name):
    """Of the line of first children, the first that has this name."""
    while Path(f"/proc/{pid}/comm").read_text().strip() != name:
        pid = children_of(pid)[0]
    return pid
