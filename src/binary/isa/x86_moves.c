#include "binary/isa/x86_moves.h"

#include "base/macros.h"
#include "binary/isa/x86_fields.h"

enum { NOT_GENERAL = -1, PUSHED_BYTES = 8 };
enum {
	AX = 1 << 0,
	DX = 1 << 1,
	CX = 1 << 2,
	BX = 1 << 3,
	SI = 1 << 4,
	DI = 1 << 5,
	R11 = 1 << 11
};
enum { BP = 1 << X86_RBP, SP = 1 << X86_RSP };

// The general registers that each opcode may write. Capitals are for registers of one byte.
//   r  the one in `reg`    m  the one in `rm`    b  both      c  `rm`, unless `reg` makes it CMP
//   a  rax      d  rax and rdx      s  those of string instructions      p  rsp      q  rsp and
//   `rm` x  `rm`, rax and rdx            i  rax to rdx        ?  see written_by_rule()
// clang-format off
static const char plain_writes[] =
	"MmRraa..MmRraa.." "MmRraa..MmRraa.." "MmRraa..MmRraa.." "MmRraa.........."
	"................" "ppppppppqqqqqqqq" "...r....prprssss" "................"
	"Cc.c..BbMmRrmr.q" "????????ad..pp.a" "aa..ssss..ssssss" "MMMMMMMMmmmmmmmm"
	"Mm....Mm??...a.." "MmMm...a.......a" "???.aa......aa.." "......??......M?";
static const char writes_after_0f[] =
	".irr.?........m." "..............?." "............??.." ".ddd...i........"
	"rrrrrrrrrrrrrrrr" "r..............." "................" "........??....?."
	"................" "MMMMMMMMMMMMMMMM" "ppi.mm..pp.mmm?r" "Xxrmrrrrr.mmrrrr"
	"Bb...r.xmmmmmmmm" ".......r........" "................" "................";
// clang-format on

// From the encoding's numbers to DWARF's.
static int number_of(unsigned encoded)
{
	static const int8_t first_eight[] = {0, 2, 1, 3, X86_RSP, X86_RBP, 4, 5};
	return encoded < sizeof(first_eight) ? first_eight[encoded] : (int)encoded;
}

// Without REX, the bytes that have the numbers of rsp to rdi are ah to bh.
static unsigned bit_of(const struct x86_fields *f, unsigned encoded, bool is_byte)
{
	return 1U << number_of(is_byte && !f->has_rex ? encoded & 3 : encoded);
}

static unsigned rm_bit(const struct x86_fields *f, bool is_byte)
{
	return f->is_memory ? 0 : bit_of(f, f->rm, is_byte);
}

static unsigned written_by_plain_rule(const struct x86_fields *f)
{
	unsigned operation = f->reg & 7;
	switch (f->opcode) {
	case 0xc8: // ENTER
	case 0xc9: // LEAVE
		return SP | BP;
	case 0xe0 ... 0xe2: // LOOP
		return CX;
	case 0xf6: // TEST, then NOT and NEG, then MUL and DIV
	case 0xf7:
		return operation < 2 ? 0 : operation < 4 ? rm_bit(f, f->opcode == 0xf6) : AX | DX;
	case 0xff: // INC and DEC, and at last PUSH
		return operation < 2 ? rm_bit(f, false) : operation == 6 ? SP : 0;
	default: // XCHG with rax, which is NOP for rax itself
		return f->rm ? AX | rm_bit(f, false) : 0;
	}
}

// Of vector instructions, only a few give their result to a general register.
static unsigned written_by_rule(const struct x86_fields *f)
{
	bool is_scalar = f->prefix == 0xf2 || f->prefix == 0xf3;
	if (f->map == MAP_PLAIN)
		return written_by_plain_rule(f);
	switch (f->opcode) {
	case 0x05: // SYSCALL
		return AX | CX | R11;
	case 0x1e: // RDSSP, beside ENDBR64
		return f->prefix == 0xf3 && (f->reg & 7) == 1 ? rm_bit(f, false) : 0;
	case 0x7e: // MOVD
		return f->prefix == 0xf3 ? 0 : rm_bit(f, false);
	case 0xae: // RDFSBASE, beside the fences
		return f->prefix == 0xf3 && (f->reg & 7) < 2 ? rm_bit(f, false) : 0;
	default: // conversions to integers
		return is_scalar && (f->is_vex || f->opcode < 0x78) ? bit_of(f, f->reg, false) : 0;
	}
}

static char writes_of(const struct x86_fields *f)
{
	enum { MAP_OF_HALF_FLOATS = 5 };
	uint8_t opcode = f->opcode;
	if (f->map == MAP_PLAIN)
		return plain_writes[opcode];
	// VEX has the operations on masks where CMOV and SET were.
	if (f->map == MAP_0F && f->is_vex && (opcode >> 4 == 4 || opcode >> 4 == 9))
		return opcode == 0x93 ? 'r' : '.';
	if (f->map == MAP_0F || (f->map == MAP_OF_HALF_FLOATS && opcode >= 0x2c))
		return writes_after_0f[opcode];
	// MOVBE's and WRSS's stores stand among CRC32 and the operations on bits.
	if (f->map == MAP_0F38 &&
	    (opcode == 0xf1 ? f->prefix != 0xf2 : opcode == 0xf6 && !f->prefix))
		return '.';
	if (opcode >= 0xf0 || (f->map > FIRST_XOP_MAP && opcode < 0x20))
		return f->is_vex ? 'v' : 'r';
	if (f->map == MAP_0F3A) // PEXTR, and PCMPISTRI
		return opcode >= 0x14 && opcode <= 0x17 ? 'm' : (opcode & ~2) == 0x61 ? 'i' : '.';
	return '.';
}

static unsigned written_registers(const struct x86_fields *f)
{
	char kind = writes_of(f);
	bool is_byte = kind >= 'A' && kind <= 'Z';
	unsigned reg = bit_of(f, f->reg, is_byte), rm = rm_bit(f, is_byte);
	switch (is_byte ? kind - 'A' + 'a' : kind) {
	case 'r':
		return reg;
	case 'm':
		return rm;
	case 'b':
		return reg | rm;
	case 'c':
		return (f->reg & 7) == 7 ? 0 : rm;
	case 'a':
		return AX;
	case 'd':
		return AX | DX;
	case 's':
		return AX | CX | SI | DI;
	case 'p':
		return SP;
	case 'q':
		return SP | rm;
	case 'x':
		return AX | DX | rm;
	case 'i':
		return AX | DX | CX | (f->opcode == 0xa2 ? BX : 0);
	case 'v': // BLSI and MULX write the third operand
		if (f->opcode == 0xf3 || f->opcode < 0x10)
			return bit_of(f, f->vex_reg, false);
		return f->opcode == 0xf6 ? reg | bit_of(f, f->vex_reg, false) : reg;
	case '?':
		return written_by_rule(f);
	default:
		return 0;
	}
}

static enum flow flow_after_0f(const struct x86_fields *f)
{
	uint8_t opcode = f->opcode;
	if (opcode >> 4 == 8)
		return FLOW_BRANCH;
	if (opcode == 0x0b || opcode == 0xb9 || opcode == 0xff || opcode == 0x07)
		return FLOW_TRAP;
	bool is_landing_mark = opcode == 0x1e && f->prefix == 0xf3 && f->reg == 7;
	return opcode == 0x1f || is_landing_mark ? FLOW_PADDING : FLOW_NEXT;
}

static enum flow flow_of(const struct x86_fields *f)
{
	if (f->is_vex || f->map != MAP_PLAIN)
		return f->is_vex || f->map != MAP_0F ? FLOW_NEXT : flow_after_0f(f);
	bool is_slot = f->is_memory && f->base == RIP_BASE;
	switch (f->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return FLOW_BRANCH;
	case 0x90:
		return f->rm || f->prefix == 0xf3 ? FLOW_NEXT : FLOW_PADDING;
	case 0xc2:
	case 0xc3:
		return FLOW_RETURN;
	case 0xca ... 0xcc: // far returns, and INT3
	case 0xcf:
	case 0xf4:
		return FLOW_TRAP;
	case 0xe8:
		return FLOW_CALL;
	case 0xe9:
	case 0xeb:
		return FLOW_JUMP;
	case 0xff:
		if ((f->reg & 7) == 2)
			return is_slot ? FLOW_CALL_SLOT : FLOW_CALL_COMPUTED;
		if ((f->reg & 7) == 4)
			return is_slot ? FLOW_JUMP_SLOT : FLOW_JUMP_COMPUTED;
		return f->reg & 1 && (f->reg & 7) != 1 ? FLOW_TRAP : FLOW_NEXT;
	default:
		return FLOW_NEXT;
	}
}

// Of an operand that is a register plus a constant.
static int base_register(const struct x86_fields *f)
{
	bool is_plain = f->is_memory && f->base >= 0 && !f->scale && !f->is_odd_address;
	return is_plain ? number_of((unsigned)f->base) : NOT_GENERAL;
}

// No move, if it lacks a register.
static struct move move_of(enum move_kind kind, int to, int from, int64_t offset)
{
	if (to == NOT_GENERAL || from == NOT_GENERAL || offset != (int32_t)offset)
		return (struct move){MOVE_NONE};
	return (struct move){kind, (uint8_t)to, (uint8_t)from, (int32_t)offset};
}

// These two move between a register and the operand in `rm`.
static struct move fetch(int to, const struct x86_fields *f)
{
	return f->is_memory ? move_of(MOVE_LOAD, to, base_register(f), f->displacement)
			    : move_of(MOVE_ADD, to, number_of(f->rm), 0);
}

static struct move put(int from, const struct x86_fields *f)
{
	return f->is_memory ? move_of(MOVE_STORE, base_register(f), from, f->displacement)
			    : move_of(MOVE_ADD, number_of(f->rm), from, 0);
}

// The scratch register starts unknown, so what cannot be fetched is stored as unknown.
static void find_stack_moves(const struct x86_fields *f, struct move moves[3])
{
	const struct move release = {MOVE_ADD, X86_RSP, X86_RSP, PUSHED_BYTES};
	uint8_t opcode = f->opcode;
	bool pushes_operand = opcode >> 3 == 0x50 >> 3 || (opcode == 0xff && (f->reg & 7) == 6);
	bool pops_operand = opcode >> 3 == 0x58 >> 3 || opcode == 0x8f;
	if (pushes_operand || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c) {
		moves[0] = pushes_operand ? fetch(X86_SCRATCH, f) : moves[0];
		moves[1] = (struct move){MOVE_ADD, X86_RSP, X86_RSP, -PUSHED_BYTES};
		moves[2] = (struct move){MOVE_STORE, X86_RSP, X86_SCRATCH};
	} else if (pops_operand || opcode == 0x9d) {
		moves[0] = (struct move){MOVE_LOAD, X86_SCRATCH, X86_RSP};
		moves[1] = release;
		moves[2] = pops_operand ? put(X86_SCRATCH, f) : moves[2];
	} else if (opcode == 0xc9) { // LEAVE
		moves[0] = (struct move){MOVE_ADD, X86_RSP, X86_RBP};
		moves[1] = (struct move){MOVE_LOAD, X86_RBP, X86_RSP};
		moves[2] = release;
	}
}

static void find_word_moves(const struct x86_fields *f, struct move moves[3])
{
	enum { ADD, SUB = 5 };
	int reg = number_of(f->reg), rm = f->is_memory ? NOT_GENERAL : number_of(f->rm);
	unsigned operation = f->reg & 7;
	switch (f->opcode) {
	case 0x81:
	case 0x83:
		if (operation == ADD || operation == SUB)
			moves[0] = move_of(MOVE_ADD, rm, rm,
					   operation == ADD ? f->immediate : -f->immediate);
		break;
	case 0x87: // XCHG
		moves[0] = fetch(X86_SCRATCH, f);
		moves[1] = put(reg, f);
		moves[2] = move_of(MOVE_ADD, reg, X86_SCRATCH, 0);
		break;
	case 0x89:
		moves[0] = put(reg, f);
		break;
	case 0x8b:
		moves[0] = fetch(reg, f);
		break;
	case 0x8d: // LEA
		moves[0] = move_of(MOVE_ADD, reg, base_register(f), f->displacement);
		break;
	case 0xc7: // MOV of a constant
		moves[0] = put(X86_SCRATCH, f);
		break;
	default:
		break;
	}
}

struct x86_moves x86_moves_of(uint64_t address, struct bytes code)
{
	struct x86_fields f;
	if (!x86_fields_of(code, &f))
		return (struct x86_moves){.size = 1, .flow = FLOW_TRAP};
	struct x86_moves out = {.size = f.size, .flow = flow_of(&f)};
	bool is_plain = f.map == MAP_PLAIN;
	if (out.flow == FLOW_BRANCH || out.flow == FLOW_JUMP || out.flow == FLOW_CALL)
		out.target = address + f.size + (uint64_t)f.immediate;
	else if (f.is_memory && f.base == RIP_BASE)
		out.target = address + f.size + (uint64_t)f.displacement;
	if (f.is_memory && f.base == NO_BASE && f.scale == sizeof(uint64_t))
		out.table = (uint64_t)f.displacement;
	else if (is_plain && f.opcode == 0x8d)
		out.table = out.target;
	out.is_halt = is_plain && f.opcode == 0xf4;
	out.is_system_call = f.map == MAP_0F && f.opcode == 0x05;
	out.clears_frame_pointer = is_plain && (f.opcode | 2) == 0x33 && !f.is_memory &&
				   f.reg == f.rm && number_of(f.reg) == X86_RBP;
	out.spoiled = (uint16_t)written_registers(&f);
	if (is_plain && (f.is_wide || !f.is_narrow))
		find_stack_moves(&f, out.moves);
	if (is_plain && f.is_wide)
		find_word_moves(&f, out.moves);
	for (size_t i = 0; i < COUNT_OF(out.moves); i++) {
		if (out.moves[i].kind == MOVE_ADD || out.moves[i].kind == MOVE_LOAD)
			out.spoiled &= ~(1U << out.moves[i].to);
	}
	return out;
}
