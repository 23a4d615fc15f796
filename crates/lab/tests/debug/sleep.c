// A program that traps only after it has slept, for `--asyncify`. It is linked with other.c.

__attribute__((import_name("sleep"))) int sleep(int ticks);
int divide(int dividend, int divisor);

static inline __attribute__((always_inline)) int nap(int ticks) {
  int slept = sleep(ticks);
  return slept % ticks; // in nap
}

__attribute__((export_name("by_clang"))) int by_clang(int ticks) {
  int first = sleep(7);
  return first * nap(ticks); // calls nap
}

__attribute__((export_name("by_phial"))) int by_phial(int count) {
  int total = 0;
  for (int i = 0; i < 3; i++)
    total += sleep(total + count);
  return sleep(divide(total, count)); // calls divide after sleeping
}
