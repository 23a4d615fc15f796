/* Guards against: an instruction whose result or flags differ from the processor's. */
#include <stdio.h>
#include <string.h>
#define FN __attribute__((noinline))
typedef unsigned long u64;
typedef u64 vector __attribute__((vector_size(16)));

static u64 hash;
static volatile u64 edges[] = {0, 1, 5, 31, 0x80, 0xff, 0x7fff8000, 0x80000000, 0xffffffff, 0x7fffffffffffffff,
    0x8000000000000000, -1, 0x0123456789abcdef, 0xfedc8098ff547f10};
enum { EDGES = sizeof edges / sizeof *edges };
FN void mix(u64 value) { hash = (hash ^ value) * 0x9e3779b97f4a7c15 + (hash >> 29); }
FN void each(const char *name, void test(u64, u64)) {
    hash = 0;
    for (int i = 0; i < EDGES * EDGES; i++) test(edges[i / EDGES], edges[i % EDGES]);
    printf("%s %lx\n", name, hash);
}

/* Runs `code` on rax, rcx and rdx, then keeps those and the conditions that `flags` names. */
#define FLAG(c) "set" #c " %%r8b; movzbl %%r8b, %%r8d; lea (%%r8,%%rsi,2), %%rsi;"
#define NONE ""
#define CARRY FLAG(b)
#define RESULT FLAG(e) FLAG(s) FLAG(p)
#define MOST RESULT CARRY FLAG(be)
#define ALL MOST FLAG(o) FLAG(l) FLAG(le) FLAG(g) FLAG(ae)
#define INTEGER(name, code, flags) FN static void name(u64 a, u64 c) { \
    u64 d = a * 3 + c, seen = 0; \
    __asm__(code ";" flags : "+a"(a), "+c"(c), "+d"(d), "+S"(seen) : : "r8", "cc"); \
    mix(a); mix(c); mix(d); mix(seen); }
#define SIZES(X, name, before, flags) X(name##b, before #name "b %%cl, %%ah", flags) X(name##w, before #name "w %%cx, %%ax", flags) \
    X(name##l, before #name "l %%ecx, %%eax", flags) X(name##q, before #name "q %%rcx, %%rax", flags)
#define UNARY(X, name, before, flags) X(name##b, before #name "b %%cl", flags) X(name##w, before #name "w %%cx", flags) \
    X(name##l, before #name "l %%ecx", flags) X(name##q, before #name "q %%rcx", flags)
#define SHIFT(X, name, flags) X(name##b, #name "b $3, %%al", flags) X(name##w, #name "w %%cl, %%ax", NONE) \
    X(name##l, #name "l $1, %%eax", flags) X(name##q, #name "q %%cl, %%rax", NONE)
#define CMP "cmp %%rdx, %%rax;"
#define INTEGERS(X) SIZES(X, add, "", ALL) SIZES(X, sub, "", ALL) SIZES(X, adc, CMP, ALL) SIZES(X, sbb, CMP, ALL) \
    SIZES(X, and, "", ALL) SIZES(X, xor, "", ALL) SIZES(X, cmp, "", ALL) SIZES(X, xchg, CMP, ALL) SIZES(X, xadd, "", ALL) \
    UNARY(X, inc, CMP, ALL) UNARY(X, dec, CMP, ALL) UNARY(X, neg, "", ALL) UNARY(X, not, CMP, ALL) \
    UNARY(X, mul, "", CARRY FLAG(o)) UNARY(X, imul, "", CARRY FLAG(o)) \
    UNARY(X, div, "or $0x41, %%cl; and $0x3f, %%edx; and $0x3f, %%ah;", NONE) \
    UNARY(X, idiv, "and $0x3f, %%ecx; or $0x40, %%cl; and $0xf, %%edx; and $0xf, %%ah;", NONE) \
    SHIFT(X, shl, MOST) SHIFT(X, shr, MOST) SHIFT(X, sar, MOST) SHIFT(X, rol, CARRY) SHIFT(X, ror, CARRY) \
    X(add_constant, "addb $-100, %%al", ALL) X(add_least, "addl $0x80000000, %%eax", ALL) \
    X(double_shift, "shld %%cl, %%rdx, %%rax; shrd $7, %%eax, %%edx", NONE) X(bits, "bts %%ecx, %%eax; btc $40, %%rdx; btr %%rcx, %%rdx", CARRY) \
    X(signs, "cbtw; cwtd; movsbq %%cl, %%rcx; cwtl; movsbw %%dh, %%dx", NONE) X(choice, CMP "cmovl %%ecx, %%eax; cmova %%cx, %%dx", NONE) \
    X(scan, "or $16, %%cl; bsr %%ecx, %%eax; bsf %%rcx, %%rdx", FLAG(e)) X(joined, CMP "jb 1f; test %%cl, %%dl; 1: inc %%rcx; jmp 2f; 2:", ALL)
INTEGERS(INTEGER)

/* Runs `code` on two vectors. Floats are kept away from NaN, whose bits C does not promise. */
#define VECTOR(name, code, mask) FN static void name(u64 a, u64 b) { \
    vector x = {a & mask, (a * 5 ^ b) & mask}, y = {b & mask, (~a + 3 * b) & mask}; \
    __asm__(code : "+x"(x), "+x"(y), "+r"(a)); \
    mix(x[0]); mix(x[1]); mix(a); }
#define P(X, name) X(name, #name " %1, %0", -1ul)
#define F(X, name) X(name, #name " %1, %0", 0xbfefffffbf7fffff)
#define I(X, name, n) X(name##n, #name " $" #n ", %1, %0", -1ul)
#define S(X, name, n) X(name##n, #name " $" #n ", %0", -1ul)
#define VECTORS(X) P(X, paddb) P(X, psubw) P(X, paddd) P(X, psubq) P(X, paddusb) P(X, psubsw) P(X, pmullw) P(X, pmulhw) P(X, pmulhuw) \
    P(X, pmuludq) P(X, pmaddwd) P(X, psadbw) P(X, pavgb) P(X, pminub) P(X, pmaxsw) P(X, pcmpeqb) P(X, pcmpgtd) P(X, pandn) P(X, por) \
    P(X, packsswb) P(X, packuswb) P(X, packssdw) P(X, punpcklbw) P(X, punpckhwd) P(X, punpckldq) P(X, punpckhdq) P(X, punpckhqdq) \
    P(X, psllw) P(X, psrad) P(X, psrlq) P(X, movss) P(X, movsd) P(X, movq) P(X, movhlps) P(X, movlhps) P(X, cvtdq2ps) P(X, cvtdq2pd) \
    P(X, minps) P(X, maxpd) P(X, minss) P(X, cmpltps) P(X, cmpnlepd) P(X, cmpunordss) P(X, cmpneqsd) P(X, cvttps2dq) P(X, cvttpd2dq) \
    F(X, addps) F(X, mulpd) F(X, subss) F(X, cvtps2pd) F(X, cvtpd2ps) F(X, cvtsd2ss) \
    I(X, pshufd, 27) I(X, pshuflw, 177) I(X, pshufhw, 78) I(X, shufps, 216) I(X, shufpd, 1) \
    S(X, pslldq, 3) S(X, psrldq, 9) S(X, psraw, 20) S(X, pslld, 32) S(X, psrlq, 13) \
    X(lanes, "pinsrw $5, %k2, %0; pextrw $6, %1, %k2", -1ul) X(top_bits, "pmovmskb %1, %k2", -1ul) \
    X(whole_part, "cvttsd2si %1, %2", -1ul) X(nearest, "cvtss2si %1, %k2", -1ul)
VECTORS(VECTOR)

FN static void strings(u64 a, u64 b) {
    unsigned char bytes[64] = "the quick brown fox", *to = bytes + 21, *from = bytes + a % 24;
    u64 count = b % 5, left = -1;
    __asm__ volatile("rep movsw; movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
    count = a % 4;
    __asm__ volatile("rep stosl; stosb" : "+D"(to), "+c"(count) : "a"(b) : "memory");
    mix(to - from), to = bytes + b % 16;
    __asm__ volatile("repne scasb" : "+D"(to), "+c"(left) : "a"(0) : "memory", "cc");
    for (int i = 0; i < 64; i++) mix(bytes[i] + left);
}

int main(void) {
#define RUN(name, ...) each(#name, name);
    INTEGERS(RUN) VECTORS(RUN) RUN(strings)
    return 0;
}
