// One event as the user wrote it, taken apart: VTune's, perf's and libpfm4's spellings.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>

// What VTune adds to the name of an event for its precise form.
#define PRECISE_SUFFIX "_PS"

enum wish { WISH_NONE, WISH_NO, WISH_YES };

// Zero is empty.
struct event_spec {
	struct buffer label; // all of it but the period
	struct buffer name;  // without modifiers; for PMU/TERMS/, empty
	char *pmu;	     // or NULL
	struct buffer terms; // for sysfs, each after a comma: ",event=0x3c,cmask=1"
	uint64_t period;
	bool has_period;
	uint8_t precision;
	bool has_precision;
	enum wish user, kernel;
};

void event_spec_deinit(struct event_spec *request);

// The length of the first event in a list: up to a comma or line end that is not between slashes.
size_t event_text_length(const char *list);
// The request needs deinit even after an error.
struct error *event_spec_parse(const char *text, struct event_spec *request);

// Decimal, or hexadecimal after 0x.
bool parse_event_number(const char *text, uint64_t *value);
// "r1a8" or "r0x1a8".
bool parse_raw_code(const char *text, uint64_t *code);
