// The input is a trace, or a script with a line "KIND FIELD..." for each record.
#include "base/cleanup.h"
#include "base/info_keys.h"
#include "reports.h"
#include "scratch.h"
#include "script.h"
#include "store/trace/format.h"
#include "targets.h"

static void mend_checksums(struct buffer *trace)
{
	struct trace_block header;
	for (size_t at = sizeof(struct trace_header); at + sizeof(header) <= trace->size;
	     at += sizeof(header) + header.stored_bytes) {
		memcpy(&header, trace->data + at, sizeof(header));
		if (header.stored_bytes > trace->size - at - sizeof(header))
			return;
		header.checksum = trace_block_checksum(trace->data + at, header.stored_bytes);
		memcpy(trace->data + at, &header, sizeof(header));
	}
}

void fuzz_trace(struct bytes input)
{
	scoped(buffer) struct buffer trace = {0};
	scoped(script) struct script script = script_of(input);
	if (*script.text == *TRACE_MAGIC) {
		buffer_append(&trace, input.data, input.size);
	} else {
		uint32_t version = strstr(script.text, INFO_RING_BUFFER_NS) ? TRACE_RING_VERSION
									    : TRACE_VERSION;
		buffer_append(&trace, &(struct trace_header){TRACE_MAGIC, version},
			      sizeof(struct trace_header));
		while (script_next_line(&script))
			script_trace_block(&script, 0, &trace);
	}
	mend_checksums(&trace);
	scratch_write(RESULT_TRACE, (struct bytes){trace.data, trace.size});
	read_scratch_trace(input);
}
