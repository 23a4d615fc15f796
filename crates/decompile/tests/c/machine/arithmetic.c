/* Guards against: wrong flags, partial registers, wide arithmetic, and floats at their edges. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#define FN __attribute__((noinline))
typedef unsigned long u64;
typedef unsigned __int128 u128;

static u64 hash;
FN void mix(u64 value) { hash = (hash ^ value) * 0x9e3779b97f4a7c15 + (hash >> 29); }
FN void mix_double(double x) { u64 bits = 1; if (x == x) memcpy(&bits, &x, 8); mix(bits); }
static void report(const char *name) { printf("%s %016lx\n", name, hash); hash = 0; }

#define CHECKED(T, op) { T r; mix(__builtin_##op##_overflow((T)a, (T)b, &r)); mix(r); }
#define NARROW(T) { T x = a, y = b; mix(x < y); mix((T)(x + y) >> 2); mix((T)(x * y)); if (y > 0) mix(x / y), mix(x % y); \
    CHECKED(T, add) CHECKED(T, sub) CHECKED(T, mul) }
FN void integers(u64 a, u64 b) {
    NARROW(signed char) NARROW(unsigned char) NARROW(short) NARROW(unsigned) CHECKED(unsigned short, mul)
    CHECKED(int, add) CHECKED(int, mul) CHECKED(long, sub) CHECKED(long, mul) CHECKED(u64, add) CHECKED(u64, mul)
    mix((a > b) - (a < b)); mix(a < b ? -1 : 0); mix(a + (a >= b)); mix((a & ~0xff00ul) | (b & 255) << 8);
    mix(a << (b & 63) | a >> (-b & 63)); mix((unsigned char)((unsigned char)a << 3 | (unsigned char)a >> 5));
    mix(a >> (b & 63) & 1); mix(a | 1ul << (b & 63)); mix(a & ~(1ul << (b & 63))); mix(a ^ 1ul << 50);
    mix(__builtin_bswap64(a) + __builtin_bswap32(a) + __builtin_bswap16(b)); mix(__builtin_parityl(a) + __builtin_ffsl(b));
    if (a) mix(__builtin_clzl(a) + 64 * __builtin_ctzl(a));
    mix((int)a / 7 + (long)a % 1000 + a / 10);
}
FN void wide(u128 a, u128 b, int n) {
    u128 all[] = {a + b, a - b, a * b, -a, a << n, a >> n, (__int128)a >> n, a << 5, a < b, (__int128)a <= (__int128)b};
    for (int i = 0; i < 10; i++) mix(all[i]), mix(all[i] >> 64);
}
#define COMPARE(a, b) mix(a == b); mix(a != b); mix(a < b); mix(a <= b); mix(!(a > b)); mix(!(a >= b)); mix(isunordered(a, b)); \
    mix(islessgreater(a, b)); if (a == b) mix(3); if (a != b) mix(4); mix(a == b ? hash : 7); mix(a != b ? hash : 9); \
    mix_double(a < b ? a : b); mix_double(a > b ? a : b); mix_double(a == b ? a : 2); mix_double(a <= b ? 1.5 : b); \
    mix_double(a + b); mix_double(a / b); mix_double(-a * b);
FN void doubles(double a, double b) {
    COMPARE(a, b)
    mix_double(fabs(a)); mix_double(copysign(a, b)); mix_double((float)a); mix(signbit(a) != 0); mix(isinf(a) != 0);
    if (a >= 0 && a < 1e19) mix(a), mix_double(sqrt(a));
    if (fabs(a) < 1e9) mix((int)a);
}
FN void singles(float a, float b) { COMPARE(a, b) mix_double(fabsf(a)); if (a >= 0 && a < 1e19f) mix(a); }
FN void extended(long double a, long double b) {
    COMPARE(a, b)
    mix_double(a - b); mix_double((b - 1 / a) * 3); mix_double((float)fabsl(a));
    if (fabsl(a) < 1e9) mix((int)a), mix((long)(a * 1000));
}
FN void converted(u64 n) { mix_double(n); mix_double((float)n); mix_double((long)n); mix_double((unsigned)n); mix_double((long double)n / 3); }

int main(void) {
    static volatile u64 edges[] = {0, 1, 2, 127, 128, 255, 0x7fff, 0x8000, INT_MAX, 1ul << 31, UINT_MAX, LONG_MAX, 1ul << 63, -2, -1, 0x123456789abcdef7};
    static volatile double floats[] = {0, -0.0, 1, -1.5, 2.5, 1e-310, 3e9, 9.5e18, 1e300, INFINITY, -INFINITY, NAN};
    for (int i = 0; i < 16; i++) for (int j = 0; j < 16; j++) integers(edges[i], edges[j]);
    report("integers");
    for (int i = 0; i < 256; i++) wide((u128)edges[i / 16] << 64 | edges[i % 16], (u128)edges[i / 17] << 64 | edges[i % 13], i / 2);
    report("wide");
    for (int i = 0; i < 144; i++) doubles(floats[i / 12], floats[i % 12]), singles(floats[i / 12], floats[i % 12]);
    report("floats");
    for (int i = 0; i < 144; i++) extended(floats[i / 12], floats[i % 12]), converted(edges[i % 16]);
    report("extended");
    printf("%.20Lg\n", 1.0L / edges[3]);
    return 0;
}
