#include "interpose/creators.h"

#include "interpose/next.h"

// Where an address's places are all taken, the older objects keep them.
enum { PLACE_BITS = 16, PROBES = 4, TYPE_SHIFT = 56 };

static struct place {
	_Atomic uint64_t address;
	_Atomic uint64_t creator; // with the type above it
} places[(1 << PLACE_BITS) + PROBES];

static struct place *first_place(uint64_t address)
{
	return &places[address * 0x9e3779b97f4a7c15 >> (64 - PLACE_BITS)];
}

static struct place *find(uint64_t address)
{
	struct place *first = first_place(address);
	for (struct place *place = first; place < first + PROBES; place++) {
		if (atomic_load_explicit(&place->address, memory_order_relaxed) == address)
			return place;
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
	struct place *first = first_place(address), *place = find(address);
	for (size_t i = 0; !place && i < PROBES; i++) {
		uint64_t none = 0;
		if (!first[i].address &&
		    atomic_compare_exchange_strong(&first[i].address, &none, address))
			place = &first[i];
	}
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
