#include "binary/unwind/sites.h"

#include "base/text.h"
#include "binary/unwind/derived.h"

// The places in use double once this fraction of them went to sites that had been dropped.
enum { FIRST_PLACES = 1 << 12, REGRET_FRACTION = 8 };

void walker_init(struct walker *walker, const struct unwind_arch *arch)
{
	*walker = (struct walker){arch, xcalloc(1, sizeof(*walker->cache))};
	walker->cache->used_places = FIRST_PLACES;
}

void walker_deinit(struct walker *walker)
{
	free(walker->cache);
}

// Three return addresses follow no call: the kernel's, to a signal trampoline; a fiber library's,
// to the function or the few instructions that end a fiber; and Go's, to the second instruction of
// the function that ends a goroutine. Returns whether the site is one of them.
static bool recognize_trampoline(struct pc_site *site)
{
	if (site->row.kind == ROW_SIGNAL ||
	    (site->row.kind == ROW_ROOT &&
	     site->address - site->range.start < site->table->arch->instruction_alignment))
		return true;
	// No 32-bit fiber ends so, and a rule that misses a push may well find a function's
	// address.
	if (site->table->arch == &unwind_i386)
		return false;
	struct function_range next;
	unwind_table_find(site->table, site->address + 1, &next);
	if (next.has_rules ? next.start != site->address + 1
			   : !derived_is_dead_end(site->table, site->address + 1))
		return false;
	site->row.kind = ROW_ROOT;
	return site->ends_fiber = true;
}

struct unwind_row derive_row(const struct pc_site *site)
{
	struct unwind_row row =
		derived_row_at(site->table, site->address + site->is_return, site->is_return);
	row.lowest_slot = 0; // which keeps it from plain steps, since they are not wary
	return row;
}

static void describe_site(const struct code_space *space, struct pc_site *site)
{
	// A call may be its function's last instruction, so look inside it rather than after it.
	uint64_t inside = site->pc - site->is_return;
	int32_t pushed_bytes = 0;
	bool stands_in = space->find_original &&
			 space->find_original(space->context, &inside, &pushed_bytes);
	site->is_mapped = space->locate(space->context, inside, &site->table, &site->address);
	site->call.kind = site->is_mapped ? CALL_OPAQUE : CALL_NONE;
	if (site->table)
		site->row = unwind_table_find(site->table, site->address, &site->range);
	if (site->table && site->table->arch->amend_row)
		site->table->arch->amend_row(site->table, site->address + site->is_return,
					     site->is_return, &site->row);
	if (site->table && site->row.kind == ROW_SIMPLE &&
	    site->row.cfa_register == site->table->arch->sp)
		site->row.cfa_offset += pushed_bytes;
	if (site->table && site->is_return && !stands_in) {
		site->call = call_returning_to(site->table, site->address + 1);
		if ((site->call.kind == CALL_NONE || site->row.kind == ROW_SIGNAL) &&
		    recognize_trampoline(site)) {
			site->call.kind = CALL_OPAQUE;
			inside = site->pc;
		}
	}
	if (site->call.kind == CALL_NONE && site->is_return)
		return;
	site->frame = space->frame_at(space->context, inside);
	if (site->table && site->row.kind == ROW_NONE && !stands_in) {
		site->row = derive_row(site);
		site->is_derived = site->row.kind != ROW_NONE;
	}
}

static uint32_t take_place(struct site_cache *cache)
{
	if (cache->next_place < cache->used_places)
		return cache->next_place++;
	if (cache->regrets > cache->used_places / REGRET_FRACTION &&
	    cache->used_places < COUNT_OF(cache->sites))
		cache->used_places *= 2;
	else
		cache->next_place = 0;
	cache->regrets = 0;
	return cache->next_place++;
}

const struct pc_site *add_site(struct walker *walker, const struct code_space *space, uint64_t pc,
			       bool is_return)
{
	struct site_cache *cache = walker->cache;
	uint32_t tag, *set = site_set_of(cache, space->version, pc, is_return, &tag);
	size_t dropped = 0;
	while (dropped < SITES_PER_SET - 1 && (set[dropped] ^ tag) >= COUNT_OF(cache->sites))
		dropped++;
	cache->regrets += (set[dropped] ^ tag) < COUNT_OF(cache->sites);
	memmove(set + 1, set, dropped * sizeof(*set));
	uint32_t place = take_place(cache);
	*set = tag | place;
	struct pc_site *site = &cache->sites[place];
	*site = (struct pc_site){.pc = pc, .version = space->version, .is_return = is_return};
	walker_begin_turn(walker);
	describe_site(space, site);
	walker_end_turn(walker);
	return site;
}

bool can_be_caller(const struct pc_site *site, const struct pc_site *callee, bool wary)
{
	if (site->call.kind != CALL_DIRECT || !wary)
		return site->call.kind != CALL_NONE;
	return call_can_reach(site->table, site->call.target,
			      site->table == callee->table ? &callee->range : NULL);
}

static bool has_handlers(const struct pc_site *site)
{
	struct eh_frame *frames = &site->table->frames;
	struct fde fde;
	return eh_frame_get(frames, eh_frame_count_up_to(frames, site->address) - 1, &fde) &&
	       fde.exception_table;
}

// What it writes is the return address of a function that has a handler, and so an exception table.
bool is_call_of_unwinder(const struct pc_site *site, const struct pc_site *callee)
{
	struct slot_target import;
	if (!site->table)
		return false;
	if (derived_import_called(site->table, site->address + 1, &import))
		return starts_with(import.name, "_Unwind_");
	if (site->call.kind == CALL_DIRECT && site->table == callee->table)
		return call_jumps_to(site->table, site->call.target, &callee->range) ||
		       !has_handlers(site);
	return site->call.kind == CALL_DIRECT ? can_be_caller(site, callee, true)
					      : !has_handlers(site);
}

bool walk_stopped_in(struct walker *walker, const struct code_space *space, const struct walk *walk,
		     uint64_t return_address)
{
	const struct pc_site *site = site_at(walker, space, return_address, true);
	return site->range.has_rules && site->table == walk->site.table &&
	       site->range.start == walk->site.range.start;
}

enum call_evidence walk_weigh_call(struct walker *walker, const struct code_space *space,
				   const struct walk *walk, uint64_t return_address)
{
	const struct pc_site *site = site_at(walker, space, return_address, true);
	if (site->call.kind != CALL_DIRECT || site->table != walk->site.table ||
	    !walk->site.range.has_rules)
		return CALLS_UNKNOWN;
	return call_jumps_to(site->table, site->call.target, &walk->site.range) ? CALLS_IT
										: CALLS_ANOTHER;
}

bool walker_in_one_function(struct walker *walker, const struct code_space *space, uint64_t pc,
			    uint64_t other_pc)
{
	const struct pc_site *site = site_at(walker, space, pc, false);
	uint64_t other_address = site->address + (other_pc - pc);
	return site->range.has_rules && other_address >= site->range.start &&
	       other_address < site->range.end;
}

bool walker_call_leads_to(struct walker *walker, const struct code_space *space,
			  uint64_t return_address, uint64_t pc)
{
	struct pc_site callee = *site_at(walker, space, pc, false);
	const struct pc_site *caller = site_at(walker, space, return_address, true);
	return caller->call.kind == CALL_DIRECT && can_be_caller(caller, &callee, true);
}

bool walk_fits_precise(struct walker *walker, const struct code_space *space,
		       const struct walk *walk, enum walk_end end, uint64_t precise_pc)
{
	if (end == WALK_BAD_FRAME)
		return false;
	return walk->frames.count < 2 ||
	       walker_call_leads_to(walker, space, walk->frames.items[1].pc, precise_pc);
}
