/* The input of both drivers: words, runs and noise, so that every kind of block is used. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 300000 };
static unsigned char sample[SIZE], packed[2 * SIZE], unpacked[SIZE];

static void make_sample(void) {
    static const char *const words[] = {"phi ", "block ", "dominates ", "the ", "loop,\n", "live "};
    unsigned seed = 1;
    for (size_t at = 0; at < SIZE;) {
        seed = seed * 1103515245 + 12345;
        if (at / 20000 % 5 == 3)
            sample[at++] = seed >> 16;
        else if (at / 20000 % 5 == 4)
            sample[at] = at / 300, at++;
        else
            for (const char *c = words[(seed >> 16) % 6]; *c && at < SIZE; c++) sample[at++] = *c;
    }
}

/* Prints the size and a hash of what was packed, and whether it came back. */
static void report(const char *what, int level, size_t size) {
    unsigned hash = 0;
    for (size_t i = 0; i < size; i++) hash = hash * 31 + packed[i];
    printf("%s %d: %zu %08x %d\n", what, level, size, hash, memcmp(sample, unpacked, SIZE));
    memset(unpacked, 0, SIZE);
}
