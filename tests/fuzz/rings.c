// The input is a script of what a target does to its pool, which the ITT or the waits service
// reads:
//   service NUMBER (0 for ITT), chunk INDEX TID, record TYPE PAYLOAD, close, read,
//   and to overwrite memory: header, board or poke (the chunk) OFFSET BYTES.
#include "base/cleanup.h"
#include "base/macros.h"
#include "collect/link/libraries.h"
#include "collect/link/pool_reader.h"
#include "collect/os/cpu.h"
#include "scratch.h"
#include "script.h"
#include "targets.h"

#define CODE_START UINT64_C(0x100000000)
// Above any that the kernel gives, so that no real process is looked at.
enum { PID = 1 << 23, MOST_READ_BYTES = 256 << 10 };

struct target {
	const struct link_service *service;
	void *state;
	struct link_peer peer;
	struct link_record record;
	struct pool_reader pool;
	struct pool_chunk *chunk;
	struct buffer scratch;
};

static bool take_thread(void *context, int32_t tid)
{
	struct target *target = context;
	target->record = (struct link_record){1, PID};
	return tid > 0;
}

static bool take_record(void *context, uint16_t type, struct bytes payload)
{
	struct target *target = context;
	// A sanitizer cannot see a read past one record among others.
	scoped_free uint8_t *exact = xmemdup(payload.data, payload.size);
	target->record.type = type;
	target->record.payload = (struct bytes){exact, payload.size};
	bool makes_sense = target->service->record(target->state, &target->peer, &target->record);
	REQUIRE(makes_sense || !fuzz_expects_success);
	return makes_sense;
}

static void read_pool(struct target *target)
{
	struct pool_visitor visitor = {take_thread, take_record, target, &target->scratch};
	pool_reader_look(&target->pool);
	pool_reader_read(&target->pool, &visitor, MOST_READ_BYTES);
	target->service->dropped(target->state, target->pool.dropped);
	if (target->service->flush)
		target->service->flush(target->state);
}

static void overwrite(void *memory, size_t size, uint64_t offset, const struct buffer *bytes)
{
	if (offset < size && bytes->size)
		memcpy((char *)memory + offset, bytes->data, MIN(bytes->size, size - offset));
}

static void take_chunk(struct target *target, uint32_t index, int32_t tid)
{
	struct pool_header *header = target->pool.view.header;
	target->chunk = pool_chunk_at(&target->pool.view, index);
	header->taken[index / POOL_EXTENT_CHUNKS] |= 1U << index % POOL_EXTENT_CHUNKS;
	target->chunk->tid = tid;
	target->chunk->filled = 0;
	target->chunk->sequence = ++header->last_sequence;
}

static void append_record(struct pool_chunk *chunk, uint16_t type, const struct buffer *payload)
{
	struct pool_record record = pool_record_of(type, (uint32_t)payload->size);
	overwrite(chunk->records, POOL_CHUNK_ROOM, chunk->filled,
		  &(struct buffer){(uint8_t *)&record, sizeof(record)});
	overwrite(chunk->records, POOL_CHUNK_ROOM, chunk->filled + sizeof(record), payload);
	chunk->filled += (uint32_t)pool_record_bytes(payload->size);
}

static void act(struct target *target, struct board *board, const struct script *script)
{
	uint64_t number = word_number(script->words[1]);
	scoped(buffer) struct buffer bytes = {0};
	word_encode(script->words[2], AS_64_BITS, &bytes);
	if (script_says(script, "chunk"))
		take_chunk(target, number % (2 * POOL_EXTENT_CHUNKS),
			   (int32_t)word_number(script->words[2]));
	else if (script_says(script, "record"))
		append_record(target->chunk, (uint16_t)number, &bytes);
	else if (script_says(script, "close"))
		target->chunk->filled |= POOL_CHUNK_CLOSED;
	else if (script_says(script, "read"))
		read_pool(target);
	else if (script_says(script, "header"))
		overwrite(target->pool.view.header, sizeof(struct pool_header), number, &bytes);
	else if (script_says(script, "board"))
		overwrite(board, sizeof(*board), number, &bytes);
	else if (script_says(script, "poke"))
		overwrite(target->chunk, POOL_CHUNK_BYTES, number, &bytes);
}

void fuzz_rings(struct bytes input)
{
	scoped(script) struct script script = script_of(input);
	script_next_line(&script);
	bool is_itt = word_number(script.words[1]) == 0;
	struct target target = {
		library_of(is_itt ? COLLECTED_annotations : COLLECTED_waits)->service};

	scoped(recorder) struct recorder recorder;
	recorder_init(&recorder, discarding_trace(), cpu_arch);
	struct live_thread *thread = tasks_adopt(&recorder.tasks, PID, PID, true, 0);
	tasks_map(thread, &(struct mapping_event){CODE_START, CODE_START + 8192, .path = "[vdso]"},
		  0);
	struct board board = {0};
	struct link_plan plan = {.records_tasks = true};
	struct link_context context = {plan, .sampler = &(struct sampler){0}, .recorder = &recorder,
				       .board = &board};
	uint32_t options;
	const struct analysis_collection *waits = analysis_collections[COLLECTED_waits];
	void *analysis = waits->open(&recorder);
	target.peer.process = thread->process;
	target.state = target.service->open(&context, analysis, &options);
	scoped_fd int fd = pool_reader_open(&target.pool);
	REQUIRE(fd >= 0);
	if (target.service->join)
		target.service->join(target.state, &target.peer);

	take_chunk(&target, 0, 1);
	while (script_next_line(&script))
		act(&target, &board, &script);
	read_pool(&target);

	if (target.service->leave)
		target.service->leave(target.state, &target.peer);
	target.service->close(target.state);
	waits->deinit(analysis);
	pool_reader_deinit(&target.pool);
	buffer_deinit(&target.scratch);
}
