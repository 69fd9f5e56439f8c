// Capstone has the tables of a dozen CPUs to relocate, so it is loaded only when text is wanted.
#include "binary/isa/aarch64.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <pthread.h>

#define QUOTED(text) #text
#define LIBRARY_OF(version) "libcapstone.so." QUOTED(version)
#define LIBRARY LIBRARY_OF(CS_API_MAJOR)

// Those of pointer authentication and branch protection, which are in every function of some
// distributions, and which Capstone 4 does not know.
static const struct {
	uint32_t word;
	const char *text;
} newer[] = {
	{0xd503233f, "paciasp"}, {0xd503237f, "pacibsp"}, {0xd50323bf, "autiasp"},
	{0xd50323ff, "autibsp"}, {0xd65f0bff, "retaa"},	  {0xd65f0fff, "retab"},
	{0xd50320ff, "xpaclri"}, {0xd503245f, "bti c"},	  {0xd503249f, "bti j"},
	{0xd50324df, "bti jc"},
};

static struct {
	pthread_mutex_t lock;
	bool was_loaded;
	csh handle; // 0 without the library
	typeof(cs_disasm) *disassemble;
	typeof(cs_free) *release;
} capstone = {PTHREAD_MUTEX_INITIALIZER};

static void load(void)
{
	capstone.was_loaded = true;
	void *library = dlopen(LIBRARY, RTLD_NOW);
	if (!library)
		return;
	capstone.disassemble = dlsym(library, "cs_disasm");
	capstone.release = dlsym(library, "cs_free");
	typeof(cs_open) *open_handle = dlsym(library, "cs_open");
	open_handle(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &capstone.handle);
}

static void spell(uint64_t address, const uint8_t *bytes, uint32_t word, struct buffer *text)
{
	for (size_t i = 0; i < COUNT_OF(newer); i++) {
		if (newer[i].word == word) {
			buffer_printf(text, "%s", newer[i].text);
			return;
		}
	}
	if (!capstone.was_loaded)
		load();
	cs_insn *known;
	if (capstone.handle &&
	    capstone.disassemble(capstone.handle, bytes, A64_BYTES, address, 1, &known)) {
		buffer_printf(text, "%s%s%s", known->mnemonic, *known->op_str ? " " : "",
			      known->op_str);
		capstone.release(known, 1);
	} else {
		buffer_printf(text, ".inst 0x%08x%s", word,
			      capstone.handle ? "" : " (install " LIBRARY " to read it)");
	}
}

size_t aarch64_format(uint64_t address, struct bytes code, struct buffer *text)
{
	size_t size = aarch64_size(address, code);
	if (size != A64_BYTES) {
		buffer_printf(text, "(bad)");
		return size;
	}
	struct reader in = reader_of(code.data, code.size);
	pthread_mutex_lock(&capstone.lock);
	spell(address, code.data, reader_le32(&in), text);
	pthread_mutex_unlock(&capstone.lock);
	return size;
}
