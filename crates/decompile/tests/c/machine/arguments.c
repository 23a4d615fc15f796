/* Guards against: arguments and results that are lost on the stack, in two registers, or on their
   way through a function that never touches them. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define FN __attribute__((noinline))

struct pair { long a, b; };
struct point { double x, y; };
struct mixed { long n; double x; };
struct floats { float x, y, z; };
struct big { int v[13]; char tag; };
struct huge { long v[70]; };
typedef float four __attribute__((vector_size(16)));
volatile int one = 1;

FN long nine(int a, long b, char c, short d, int e, long f, int g, char h, long i) {
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i;
}
FN long on_to_nine(int a, long b, char c, short d, int e, long f, int g, char h, long i) {
    return nine(a + 1, b, c, d, e, f, g, h, i);
}
long (*volatile nine_pointer)(int, long, char, short, int, long, int, char, long) = nine;
FN long on_by_pointer(int a, long b, char c, short d, int e, long f, int g, char h, long i) {
    return nine_pointer(a, b, c, d, e, f, g, h, i);
}
FN double ten(double a, double b, double c, double d, double e, double f, double g, float h, double i, float j) {
    return a - b + c * d - e + f * g - h + i * j;
}
FN struct pair divide(long a, long b) { return (struct pair){a / b, a % b}; }
FN struct pair same(long unused, long a, long b) { return (struct pair){a, b}; }
FN struct pair on_to_divide(long a) { return divide(a, 7); }
FN struct point turn(struct point p) { return (struct point){-p.y, p.x}; }
FN struct mixed split(double x) { return (struct mixed){(long)x, x - (long)x}; }
FN struct floats twice(struct floats f) { return (struct floats){2 * f.x, 2 * f.y, 2 * f.z}; }
FN four square(four x) { return x * x; }
FN __int128 product(long a, long b) { return (__int128)a * b; }
FN int total(const int *v, int n) { return n ? *v + total(v + 1, n - 1) : 0; }
FN int by_address(int n, struct big b) { return total(b.v, n) + b.tag; }
FN long by_index(struct huge h, int i) { return h.v[i] + h.v[i + 1]; }
FN struct big grown(struct big b) { for (int i = 0; i < 13; i++) b.v[i] += i; return b; }
FN int seventh(int a, int b, int c, int d, int e, int f, int g) { return total(&g, one) + a + f; }
int (*volatile big_pointer)(int, struct big) = by_address;
struct pair (*volatile pair_pointer)(long) = on_to_divide;
struct mixed (*volatile mixed_pointer)(double) = split;

FN double half(double x) { return x / 2; }
FN float third(float x) { return x / 3; }
FN double apply(double (*f)(double), double x) { return f(x); }
FN double apply_twice(double (*f)(double), double x) { return f(f(x)); }
FN float apply_float(float (*f)(float), float x) { return f(x) + 1; }
FN double identity(double x) { return x; }
FN unsigned long widened(unsigned long x) { return (unsigned)(x >> 3); }
unsigned long (*volatile widened_pointer)(unsigned long) = widened;
FN _Bool is_odd(const int *p) { return *p % 2 != 0; }
_Bool (*volatile odd_pointer)(const int *) = is_odd;

/* Results that a pointer's caller reads though the function itself never writes them. */
FN struct pair one_more(long a) { struct pair p = on_to_divide(a); p.a++; return p; }
FN long on_to_widened(long a) { return widened(a + 8); }
struct pair (*volatile more_pointer)(long) = one_more;
long (*volatile long_pointer)(long) = on_to_widened;
typedef int own(void *, int);
FN int count_down(void *self, int n) { return n ? n + ((own *)self)(self, n - 1) : 0; }
FN int apply_to_itself(own *f, int n) { return f(f, n); }

FN long sum(int n, ...) {
    va_list list;
    va_start(list, n);
    long s = 0;
    while (n--) s += va_arg(list, long);
    va_end(list);
    return s;
}
FN double mean(double first, int n, ...) {
    va_list list, again;
    va_start(list, n);
    va_copy(again, list);
    for (int i = 0; i < n; i++) first += va_arg(list, double);
    first += va_arg(again, double);
    va_end(list), va_end(again);
    return first / n;
}
FN int optional(int flag, ...) {
    va_list list;
    va_start(list, flag);
    int value = flag ? va_arg(list, int) : -1;
    va_end(list);
    return value;
}
FN void say(int level, const char *format, ...) {
    va_list list;
    printf("%d: ", level);
    va_start(list, format);
    vprintf(format, list);
    va_end(list);
}
FN void late(int a, int b, int c, int d, int e, int f, const char *format, ...) {
    va_list list;
    va_start(list, format);
    vprintf(format, list);
    va_end(list);
}
FN void with_format(const char *format, int n, double x) { printf(format, n, x); }
void (*volatile say_pointer)(int, const char *, ...) = say;

int main(void) {
    int k = one;
    printf("%ld %ld\n", on_to_nine(k, 2, -3, 4, 5, 6, 7, -8, 9), on_by_pointer(k, 2, 3, 4, 5, 6, -7, 8, 1L << 40));
    printf("%g\n", ten(k, 2, 3, 4, 5, 6, 7, 8, 9, 10.5f));
    struct pair p = on_to_divide(99 + k), q = same(0, k, 5), r = pair_pointer(23);
    struct point t = turn((struct point){k, 2});
    struct mixed m = split(k + 2.25), n = mixed_pointer(7.5);
    struct floats f = twice((struct floats){k, 2, 3});
    four s = square((four){k, 2, 3, 4});
    printf("%ld %ld %ld %ld %ld %ld %g %g %ld %g %ld %g\n", p.a, p.b, q.a, q.b, r.a, r.b, t.x, t.y, m.n, m.x, n.n, n.x);
    printf("%g %g %g %g %g %g %g %g %g %g\n", f.x, f.y, f.z, s[0], s[1], s[2], s[3], 1.5, 2.5, 3.5);
    __int128 wide = product(-k * 123456789012345, 987654321987);
    ldiv_t d = ldiv(1000 + k, 7);
    printf("%lx %lx %ld %ld\n", (long)(wide >> 64), (long)wide, d.quot, d.rem);
    struct big b = {.tag = 5};
    struct huge h;
    for (int i = 0; i < 13; i++) b.v[i] = i * i + k;
    for (int i = 0; i < 70; i++) h.v[i] = i * k;
    printf("%d %d %d\n", by_address(12 + k, b), big_pointer(13, b), by_address(13, grown(b)));
    printf("%ld %d\n", by_index(h, 67 + k), seventh(k, 0, 0, 0, 0, 6, 70));
    printf("%g %g %g %g\n", apply(k ? half : identity, 9), apply_twice(half, k), apply_float(third, 6), apply(identity, 2.5));
    printf("%lx %d\n", widened_pointer(-k), odd_pointer(&k));
    printf("%ld %ld\n", sum(2, 1L, 2L), sum(9, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, (long)k));
    printf("%g %d %d\n", mean(k, 10, 1., 2., 3., 4., 5., 6., 7., 8., 9., 10.), optional(0), optional(k, 42));
    p = more_pointer(23);
    printf("%ld %ld %ld %d\n", p.a, p.b, long_pointer(800), apply_to_itself(count_down, 4 * k));
    say(1, "plain\n");
    say(2, "%s %d %g %ld %c %d %d %g\n", "many", k, 0.5, 1L << 35, 'x', 6, 7, 8.5);
    say_pointer(3, "%g %d\n", k + 0.25, 4);
    late(1, 2, 3, 4, 5, 6, "%d %g %s\n", k, 1.5, "late");
    with_format(k ? "%d %g\n" : "", 3, 4.5);
    return 0;
}
