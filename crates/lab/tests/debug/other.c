// The second unit of the program in main.c.

static int calls;

int divide(int dividend, int divisor) {
  calls += dividend;
  return dividend / divisor + calls; // in divide
}

// It loses `unused`, and `rounds` becomes a constant.
void mix(unsigned *state, int unused, int rounds, unsigned seed) {
  unsigned carry = seed;
  for (int i = 0; i < rounds; i++) {
    unsigned before = state[i];
    carry = carry * 2654435761u + before;
    state[i] = carry >> 3;
    state[i + 1] ^= before + seed;
  }
}
