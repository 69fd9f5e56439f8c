// Sorts instructions by their mnemonics, which are regular: SSE and AVX differ by a leading 'v',
// and the last two letters tell packed floating point from scalar.
#include "binary/isa/x86.h"

static const char *const float_arithmetic[] = {
	"add", "sub",	"mul",	 "div",	  "sqrt",   "rsqrt",	"rcp",	"min",
	"max", "cmp",	"comi",	 "ucomi", "round",  "rndscale", "hadd", "hsub",
	"dp",  "fmadd", "fmsub", "fnm",	  "scalef", NULL,
};
static const char *const integer_arithmetic[] = {
	"padd",	   "psub",  "pmul",  "pmadd",  "pmin",	 "pmax",    "pavg",    "psad",
	"pabs",	   "psign", "phadd", "pcmp",   "ptest",	 "psll",    "psrl",    "psra",
	"prol",	   "pror",  "pdp",   "pshufb", "pclmul", "popcntb", "popcntw", "popcntd",
	"popcntq", "aes",   "sha1",  "sha256", NULL,
};
static const char *const whole_register[] = {
	"movap", "movup", "movdqa",   "movdqu", "movntp", "movntdq", "lddqu", "pand",
	"por",	 "pxor",  "pternlog", "andp",	"andnp",  "orp",     "xorp",  NULL,
};
static const char *const x87_arithmetic[] = {"fadd", "fsub", "fmul", "fdiv", "fsqrt", NULL};

static bool starts_with_any(const char *name, const char *const *prefixes)
{
	for (; *prefixes; prefixes++) {
		if (**prefixes == *name && strncmp(name, *prefixes, strlen(*prefixes)) == 0)
			return true;
	}
	return false;
}

// By the type that ends the name, or the source type of a conversion: "ps", "sd", "dq" and so on.
static enum operation float_operation(const char *name)
{
	const char *end = strncmp(name, "cvt", 3) ? name + strlen(name) : strchr(name, '2');
	if (!end || end - name < 4 || !strchr("psd", end[-2]) || !strchr("sdhiq", end[-1]))
		return OPERATION_OTHER;
	return end[-2] == 's' ? OPERATION_SCALAR_FLOAT : OPERATION_VECTOR;
}

enum operation x86_operation(const ZydisDecodedInstruction *info)
{
	if (info->mnemonic == ZYDIS_MNEMONIC_MOV || info->mnemonic == ZYDIS_MNEMONIC_MOVSXD ||
	    info->mnemonic == ZYDIS_MNEMONIC_LEA)
		return OPERATION_COPY;
	const char *name = ZydisMnemonicGetString(info->mnemonic);
	if (info->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT)
		return starts_with_any(name, x87_arithmetic) ? OPERATION_SCALAR_FLOAT
							     : OPERATION_OTHER;

	name += *name == 'v';
	if (starts_with_any(name, integer_arithmetic))
		return OPERATION_VECTOR;
	if (starts_with_any(name, whole_register))
		return OPERATION_VECTOR_BITS;
	if (starts_with_any(name, float_arithmetic) || strncmp(name, "cvt", 3) == 0)
		return float_operation(name);
	return OPERATION_OTHER;
}
