#include "binary/isa/x86_fields.h"

enum { REX_W = 8, REX_R = 4, REX_X = 2, REX_B = 1 };
enum { VEX_2 = 0xc5, VEX_3 = 0xc4, EVEX = 0x62, XOP = 0x8f };

// What follows each opcode:
//   m  ModRM        b  a byte       z  2 or 4 bytes    v  2, 4 or 8    d  4 bytes    w  2 bytes
//   B  m and b      Z  m and z      t, T  m, and b or z for TEST       a  an address
//   e  3 bytes      .  nothing      x  it is no instruction
// clang-format off
static const char plain_forms[] =
	"mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx"
	"xxxxxxxxxxxxxxxx" "................" "xxxmxxxxzZbB...." "bbbbbbbbbbbbbbbb"
	"BZxBmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
	"BBw.xxBZe.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbddxb...." "x.xx..tT......mm";
static const char forms_after_0f[] =
	"mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "xxxxxxxxmmmmmmmm" "......x.xxxxxxxx"
	"mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"
	"dddddddddddddddd" "mmmmmmmmmmmmmmmm" "...mBmmm...mBmmm" "mmmmmmmmmmBmmmmm"
	"mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
// clang-format on

static bool take_prefix(uint8_t byte, struct x86_fields *f)
{
	f->is_narrow |= byte == 0x66;
	f->is_odd_address |= byte == 0x64 || byte == 0x65 || byte == 0x67;
	if (byte == 0xf2 || byte == 0xf3 || (byte == 0x66 && !f->prefix))
		f->prefix = byte;
	return byte && strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", byte);
}

// Gives the bits that a REX prefix would have.
static uint8_t take_vex(struct reader *in, uint8_t kind, struct x86_fields *f)
{
	static const uint8_t prefixes[] = {0, 0x66, 0xf3, 0xf2};
	uint8_t first = reader_u8(in), last = kind == VEX_2 ? first : reader_u8(in);
	if (kind == EVEX)
		reader_u8(in);
	f->is_vex = true;
	f->map = kind == VEX_2 ? MAP_0F : first & (kind == EVEX ? 7 : 31);
	f->prefix = prefixes[last & 3];
	f->vex_reg = ~last >> 3 & 15;
	return kind == VEX_2 ? ~first >> 5 & REX_R : (~first >> 5 & 7) | (last >> 4 & REX_W);
}

static int64_t take_signed(struct reader *in, unsigned bytes)
{
	unsigned spare = 64 - 8 * bytes;
	return bytes ? (int64_t)(reader_uint(in, bytes) << spare) >> spare : 0;
}

static void take_modrm(struct reader *in, uint8_t rex, struct x86_fields *f)
{
	uint8_t modrm = reader_u8(in), mode = modrm >> 6, base = modrm & 7;
	f->reg = (modrm >> 3 & 7) | (rex & REX_R) << 1;
	f->rm = base | (rex & REX_B) << 3;
	f->is_memory = mode != 3;
	if (!f->is_memory)
		return;
	bool has_sib = base == 4;
	if (has_sib) {
		uint8_t sib = reader_u8(in);
		f->scale = (sib >> 3 & 7) == 4 && !(rex & REX_X) ? 0 : 1 << (sib >> 6);
		base = sib & 7;
	}
	bool lacks_base = mode == 0 && base == 5;
	f->base = (int8_t)(!lacks_base ? base | (rex & REX_B) << 3 : has_sib ? NO_BASE : RIP_BASE);
	f->displacement = (int32_t)take_signed(in, mode == 1 ? 1 : mode == 2 || lacks_base ? 4 : 0);
}

static char form_of(const struct x86_fields *f)
{
	static const char forms_by_map[] = "xxmBxmmxBmZ";
	if (f->map == MAP_PLAIN && !f->is_vex)
		return plain_forms[f->opcode];
	// AMD's EXTRQ and INSERTQ have two bytes more.
	if (f->map == MAP_0F && f->opcode == 0x78 && f->prefix && !f->is_vex)
		return 'W';
	if (f->map == MAP_0F)
		return forms_after_0f[f->opcode];
	return f->map < strlen(forms_by_map) ? forms_by_map[f->map] : 'x';
}

static unsigned immediate_bytes(char form, const struct x86_fields *f, bool has_short_address)
{
	unsigned by_width = f->is_narrow && !f->is_wide ? 2 : 4;
	bool is_test = (f->reg & 7) < 2;
	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
	case 'W':
		return 2;
	case 'e':
		return 3;
	case 'd':
		return 4;
	case 'z':
	case 'Z':
		return by_width;
	case 'v':
		return f->is_wide ? 8 : by_width;
	case 'a':
		return has_short_address ? 4 : 8;
	case 't':
		return is_test;
	case 'T':
		return is_test ? by_width : 0;
	default:
		return 0;
	}
}

bool x86_fields_of(struct bytes code, struct x86_fields *f)
{
	size_t size = code.size < LONGEST_INSTRUCTION ? code.size : LONGEST_INSTRUCTION;
	struct reader in = reader_of(code.data, size);
	*f = (struct x86_fields){0};
	uint8_t byte, rex = 0;
	bool has_short_address = false;
	// REX counts only as the last prefix.
	while ((byte = reader_u8(&in)) >> 4 == 4 || take_prefix(byte, f)) {
		rex = byte >> 4 == 4 ? byte : 0;
		has_short_address |= byte == 0x67;
	}
	f->has_rex = rex;
	bool is_xop = byte == XOP && in.left && (*in.next & 31) >= FIRST_XOP_MAP;
	if (byte == VEX_2 || byte == VEX_3 || byte == EVEX || is_xop) {
		rex = take_vex(&in, byte, f);
		byte = reader_u8(&in);
	} else if (byte == 0x0f) {
		byte = reader_u8(&in);
		f->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
		byte = f->map == MAP_0F ? byte : reader_u8(&in);
	}
	f->opcode = byte;
	f->is_wide = rex & REX_W;
	f->rm = (byte & 7) | (rex & REX_B) << 3;
	char form = form_of(f);
	if (strchr("mBZWtT", form))
		take_modrm(&in, rex, f);
	f->immediate = take_signed(&in, immediate_bytes(form, f, has_short_address));
	f->size = (uint8_t)(size - in.left);
	return form != 'x' && !in.overrun;
}
