/* Sorts through a function pointer, and prints with the C library. */
#include <stdio.h>
#include <stdlib.h>

static int descending(const void *a, const void *b) { return *(const int *)b - *(const int *)a; }

int main(void) {
    int squares[8];
    for (int i = 0; i < 8; i++) squares[i] = (i + 1) * (i + 1) % 17;
    qsort(squares, 8, sizeof *squares, descending);
    for (int i = 0; i < 8; i++) printf("%d ", squares[i]);
    printf("%.3f\n", squares[0] / 7.0);
}
