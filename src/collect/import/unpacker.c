#include "collect/import/unpacker.h"

// Copies of idle stacks shrink by about a thousand.
enum { STEP_BYTES = 1 << 18, MOST_EXPANSION = 4096, FREE_EXPANSION_BYTES = 1 << 26 };

void unpacker_deinit(struct unpacker *unpacker)
{
	ZSTD_freeDStream(unpacker->stream);
	buffer_deinit(&unpacker->plain.buffer);
}

void unpacker_feed(struct unpacker *unpacker, struct bytes piece)
{
	if (!unpacker->stream && !(unpacker->stream = ZSTD_createDStream()))
		unpacker->fault = "there is no memory to decompress it";
	unpacker->piece = (ZSTD_inBuffer){piece.data, piece.size};
	unpacker->packed_bytes += piece.size;
	unpacker->may_have_more = true;
}

static void unpack_more(struct unpacker *u)
{
	struct buffer *plain = byte_queue_back(&u->plain);
	ZSTD_outBuffer out = {buffer_reserve(plain, STEP_BYTES), STEP_BYTES};
	if (ZSTD_isError(ZSTD_decompressStream(u->stream, &out, &u->piece)))
		u->fault = "its compressed data is damaged";
	plain->size += out.pos;
	u->plain_bytes += out.pos;
	u->may_have_more = u->piece.pos < u->piece.size || out.pos == out.size;
	if (u->plain_bytes > FREE_EXPANSION_BYTES + u->packed_bytes * MOST_EXPANSION)
		u->fault = "its compressed data expands more than 4096 times";
}

bool unpacker_next(struct unpacker *u, struct perf_record *record)
{
	while (!u->fault) {
		struct bytes at_hand = byte_queue_front(&u->plain);
		if (at_hand.size >= sizeof(struct perf_event_header)) {
			struct reader in = reader_of(at_hand.data, at_hand.size);
			size_t size = perf_record_size(in.next);
			if (size < sizeof(struct perf_event_header)) {
				u->fault = "a compressed record is damaged";
			} else if (size <= in.left) {
				*record = read_perf_record(&in);
				byte_queue_take(&u->plain, size);
				return true;
			}
		}
		if (u->fault || !u->may_have_more)
			break;
		unpack_more(u);
	}
	return false;
}

bool unpacker_is_amid_record(const struct unpacker *unpacker)
{
	return byte_queue_front(&unpacker->plain).size;
}
