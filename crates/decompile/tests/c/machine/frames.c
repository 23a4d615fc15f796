/* Guards against: a byte of the frame that becomes a variable though a pointer reaches it. */
#include <alloca.h>
#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#define FN __attribute__((noinline))
volatile int one = 1;

struct item { int count; long link; };
FN void count_owner(long *link) { ((struct item *)((char *)link - offsetof(struct item, link)))->count++; }
FN int owner(int n) { struct item item = {n, 0}; count_owner(&item.link); return item.count; }
FN void poke(int *p, int i) { p[i] = 99; }
FN int from_the_middle(int i) { int a[6] = {1, 2, 3, 4, 5, 6}; poke(a + 4, i); return a[0] + 10 * a[5]; }
FN void fill_down(int *end, int n) { while (n--) *--end = n; }
FN int from_the_end(int n) { int a[4] = {7, 7, 7, 7}; fill_down(a + 4, n); return a[0] * 10 + a[3]; }
FN int *kept(int *p) { return p; }
FN int handed_back(void) { int a[3] = {1, 2, 3}; kept(a + 2)[-2] = 50; return a[0]; }
int *volatile stash;
FN void put_away(int *p) { stash = p; }
FN void use_stash(void) { stash[-1] += 5; }
FN int stashed(void) { int a[2] = {1, 2}; put_away(a + 1); use_stash(); return a[0]; }
FN int found(void) { char text[8] = "abc:def"; strchr(text + 2, ':')[-3] = 'z'; return text[0]; }
FN void exchange(int *a, int *b) { int t = *a; *a = *b; *b = t; }
FN int exchanged(int a, int b) { exchange(&a, &b); return a * 10 + b; }
FN int digits(unsigned n) {
    char text[100], *p = text + sizeof text;
    do *--p = n % 7; while (n /= 7);
    int sum = 0;
    while (p < text + sizeof text) sum = sum * 3 + *p++;
    return sum;
}
FN int letters(const char *s) {
    int counts[26] = {0};
    while (*s) counts[(long)*s++ - 'a']++;
    return counts['l' - 'a'];
}
FN int grid(int i, int j) {
    int g[3][5];
    for (int y = 0; y < 3; y++) for (int x = 0; x < 5; x++) g[y][x] = y * 7 + x;
    return g[i][j];
}
FN unsigned overlapping(unsigned long bits) {
    volatile union { unsigned long whole[2]; unsigned char bytes[16]; struct __attribute__((packed)) { char pad[5]; unsigned long across; }; } u;
    u.whole[0] = bits, u.whole[1] = ~bits, u.bytes[6] = 0x11;
    u.across += 0x101010101;
    return u.across >> 20 ^ u.whole[1] ^ u.bytes[4];
}
FN int is_aligned(void *p, int to) { return (uintptr_t)p % to == 0; }
FN int realigned(int a, int b, int c, int d, int e, int f, int g) {
    _Alignas(64) char line[64];
    memset(line, g, sizeof line);
    return is_aligned(line, 64) + line[a];
}
FN long seven(long a, long b, long c, long d, long e, long f, long g) { return a + b + c + d + e + f + 2 * g; }
FN long variable(int n) {
    long sum = 0;
    for (int round = 1; round < 4; round++) {
        int a[n * round];
        for (int i = 0; i < n * round; i++) a[i] = i;
        poke(a, 1);
        sum += seven(a[0], a[1], a[n - 1], round, n, sum, a[n * round - 1]);
    }
    return sum;
}
FN int chained(int n) {
    struct link { struct link *next; int value; } *head = 0;
    for (int i = 0; i < n; i++) {
        struct link *link = alloca(sizeof *link);
        *link = (struct link){head, i};
        head = link;
    }
    int sum = 0;
    for (; head; head = head->next) sum = sum * 2 + head->value;
    return sum;
}
FN int large(int n) { char page[70000]; memset(page, n, sizeof page); poke((int *)page, n); return page[69999] + page[4 * n]; }
jmp_buf escape;
FN void fail(int code) { longjmp(escape, code); }
FN int retried(int start) {
    volatile int tries = 0;
    int base = start * 3;
    if (setjmp(escape) == 3) return base * 100 + tries;
    tries++;
    for (int i = 0, x = base; i < 5; i++) x += exchanged(x, i), stash = x & 1 ? 0 : stash;
    fail(tries);
    return -1;
}

int main(void) {
    int k = one;
    printf("%d %d %d %d\n", owner(k), from_the_middle(-4 * k), from_the_middle(k), from_the_end(3 + k));
    printf("%d %d %d %d\n", handed_back(), stashed(), found(), exchanged(k, 2));
    printf("%d %d %d %x\n", digits(123456789 * k), letters(k ? "parallel" : ""), grid(2 * k, 3), overlapping(0x123456789abcdef0 * k));
    printf("%d %ld %d %d %d\n", realigned(k, 2, 3, 4, 5, 6, 7), variable(3 * k), chained(5 * k), large(k), retried(k));
    return 0;
}
