// A program with planted traps, and variables to watch. Each marker names a line for the tests.
// The modules beside it are built by `build.sh`.

#define EXPORT(name) __attribute__((export_name(#name)))
#define NOINLINE __attribute__((noinline))

int divide(int dividend, int divisor);
void mix(unsigned *state, int unused, int rounds, unsigned seed);

static inline __attribute__((always_inline)) int fetch(const int *cell) {
  return *cell + 1; // in fetch
}

EXPORT(direct) int direct(int divisor) {
  int half = 1000 / divisor; // in direct
  return half * half;
}

EXPORT(by_clang) int by_clang(int index) {
  const int *cell = (const int *)(index * 4 - 4);
  return 3 * fetch(cell); // calls fetch
}

// Another unit has `divide`, so only phial can inline it.
EXPORT(by_phial) int by_phial(int count) {
  int total = count + 7;
  return divide(total, count) ^ total; // calls divide
}

// Only one body is left of these two.
NOINLINE static int first_twin(int a, int b) { return (a * a + 11) / b + (a ^ 77) * (b + 1234567); }
NOINLINE static int second_twin(int a, int b) { return (a * a + 11) / b + (a ^ 77) * (b + 1234567); }

EXPORT(twins) int twins(int n) {
  return first_twin(n + 5, n + 1) + second_twin(n + 9, n) + first_twin(n, 3) + second_twin(n, 4);
}

unsigned table[16];
volatile long long sink;

NOINLINE static long long fold(int count, long long wide) {
  int spare = 1;
  spare = 2;
  for (int i = 0; i < count; i++) {
    unsigned item = table[i & 15];
    if (item & 1)
      wide += item;
    else
      wide ^= (long long)item << spare;
    sink = wide;
  }
  return wide;
}

void _start(void) {
  unsigned state[4] = {1, 2, 3, 4};
  for (int round = 0; round < 24; round++) {
    mix(state, round, 3, state[round & 3]);
    table[round & 15] = state[1];
    sink = fold(round, 0x123456789aLL);
  }
  mix(table, 0, 3, 99);
}
