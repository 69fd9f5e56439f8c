#pragma once

// If the program is `ssh HOST COMMAND`, the options and program that would profile COMMAND on that
// host, quoted for a shell; otherwise NULL. The caller frees it.
char *ssh_hint_for(char *const *program);
