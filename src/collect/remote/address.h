// The value of -target-system.
#pragma once

#include "base/error.h"

// Zero is none.
struct remote_address {
	char *destination; // [user@]host, as ssh takes it
	char *port;	   // or NULL
};

struct error *remote_address_parse(const char *text, struct remote_address *address);
void remote_address_deinit(struct remote_address *address);
