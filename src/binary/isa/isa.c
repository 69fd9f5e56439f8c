#include "binary/isa/backend.h"

#include "base/macros.h"

static const struct isa *const known[] = {&isa_x86_64, &isa_i386, &isa_aarch64};

const struct isa *isa_of_elf_machine(unsigned e_machine)
{
	for (size_t i = 0; i < COUNT_OF(known); i++) {
		if (known[i]->elf_machine == e_machine)
			return known[i];
	}
	return NULL;
}

const struct isa *isa_named(const char *uname_machine)
{
	for (size_t i = 0; i < COUNT_OF(known); i++) {
		if (strcmp(known[i]->uname_machine, uname_machine) == 0)
			return known[i];
	}
	return NULL;
}

const struct isa *isa_of_module(unsigned e_machine, const char *uname_machine)
{
	return e_machine ? isa_of_elf_machine(e_machine) : isa_named(uname_machine ?: "");
}

struct instruction isa_decode(const struct isa *isa, uint64_t address, struct bytes code)
{
	struct instruction instruction;
	isa->decode(address, code, &instruction);
	return instruction;
}

size_t isa_format(const struct isa *isa, uint64_t address, struct bytes code, struct buffer *text)
{
	return isa->format(address, code, text);
}
