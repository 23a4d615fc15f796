/* Guards against: a result that is lost when pointers in one program return different registers. */
#include <stdio.h>
#define FN __attribute__((noinline))
struct pair { long a, b; };
struct point { double x, y; };

FN struct pair make(long a) { return (struct pair){a, a * 2}; }
FN struct pair on_to_make(long a) { return make(a + 1); }
FN struct pair twice_removed(long a) { return on_to_make(a * 3); }
FN long triple(long a) { return a * 3; }
FN long on_to_triple(long a) { return triple(a + 1); }
FN struct point mirror(struct point p) { return (struct point){p.x, -p.y}; }
FN double same(double x) { return x; }
struct pair (*volatile pair_pointer)(long) = twice_removed;
long (*volatile long_pointer)(long) = on_to_triple;
struct point (*volatile point_pointer)(struct point) = mirror;
double (*volatile double_pointer)(double) = same;

int main(int count, char **words) {
    struct pair p = pair_pointer(count);
    struct point q = point_pointer((struct point){count, 4});
    printf("%ld %ld %ld %g %g %g\n", p.a, p.b, long_pointer(count), q.x, q.y, double_pointer(1.5));
    return 0;
}
