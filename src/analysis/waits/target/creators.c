#include "analysis/waits/target/creators.h"

#include "analysis/waits/target/next.h"
#include "target/runtime/keep_errno.h"

#include <sys/mman.h>

// An object goes into the first table where one of its places is free. Where none is, the older
// objects keep them.
enum { TABLES = 3, FIRST_TABLE_BITS = 10, GROWTH_BITS = 3, PROBES = 4, TYPE_SHIFT = 56 };

struct place {
	_Atomic uint64_t address;
	_Atomic uint64_t creator; // with the type above it
};

// Each is mapped when it is first needed. In a variable, a leak checker would also take the
// addresses for references.
static _Atomic(struct place *) tables[TABLES];

static unsigned bits_of(unsigned table)
{
	return FIRST_TABLE_BITS + table * GROWTH_BITS;
}

static bool map_table(unsigned table)
{
	KEEP_ERRNO;
	size_t size = (((size_t)1 << bits_of(table)) + PROBES) * sizeof(struct place);
	struct place *none = NULL;
	struct place *places =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (places != MAP_FAILED && !atomic_compare_exchange_strong(&tables[table], &none, places))
		munmap(places, size);
	return tables[table];
}

static struct place *first_place(unsigned table, uint64_t address)
{
	return &tables[table][address * 0x9e3779b97f4a7c15 >> (64 - bits_of(table))];
}

static struct place *find(uint64_t address)
{
	for (unsigned table = 0; table < TABLES && tables[table]; table++) {
		struct place *first = first_place(table, address);
		for (struct place *place = first; place < first + PROBES; place++) {
			if (atomic_load_explicit(&place->address, memory_order_relaxed) == address)
				return place;
		}
	}
	return NULL;
}

static struct place *claim(uint64_t address)
{
	for (unsigned table = 0; table < TABLES && (tables[table] || map_table(table)); table++) {
		struct place *first = first_place(table, address);
		for (struct place *place = first; place < first + PROBES; place++) {
			uint64_t none = 0;
			if (!place->address &&
			    atomic_compare_exchange_strong(&place->address, &none, address))
				return place;
		}
	}
	return NULL;
}

uint64_t creator_of(enum sync_type type, uint64_t address)
{
	const struct place *place = find(address);
	uint64_t creator = place ? place->creator : 0;
	return creator >> TYPE_SHIFT == type ? creator ^ (uint64_t)type << TYPE_SHIFT : 0;
}

static void remember(enum sync_type type, uint64_t address, const void *creator)
{
	struct place *place = find(address) ?: claim(address);
	if (place)
		atomic_store_explicit(&place->creator,
				      (uint64_t)creator | (uint64_t)type << TYPE_SHIFT,
				      memory_order_relaxed);
}

static void forget(uint64_t address)
{
	struct place *place = find(address);
	if (place)
		atomic_store_explicit(&place->address, 0, memory_order_relaxed);
}

#define MADE_BY(init, destroy, type)                                                               \
	WRAPPER(init)                                                                              \
	{                                                                                          \
		remember(type, (uint64_t)a, __builtin_return_address(0));                          \
		return next_function(&next_##init)(PASS_WORDS);                                    \
	}                                                                                          \
	WRAPPER(destroy)                                                                           \
	{                                                                                          \
		forget((uint64_t)a);                                                               \
		return next_function(&next_##destroy)(PASS_WORDS);                                 \
	}

MADE_BY(pthread_mutex_init, pthread_mutex_destroy, SYNC_MUTEX)
MADE_BY(pthread_rwlock_init, pthread_rwlock_destroy, SYNC_RWLOCK)
MADE_BY(pthread_spin_init, pthread_spin_destroy, SYNC_SPIN_LOCK)
MADE_BY(pthread_cond_init, pthread_cond_destroy, SYNC_CONDITION)
MADE_BY(pthread_barrier_init, pthread_barrier_destroy, SYNC_BARRIER)
MADE_BY(sem_init, sem_destroy, SYNC_SEMAPHORE)
NOT_BEFORE(pthread_cond_init, "GLIBC_2.3.2");
NOT_BEFORE(pthread_cond_destroy, "GLIBC_2.3.2");
