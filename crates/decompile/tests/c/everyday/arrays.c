/* Searching, sorting and reducing arrays. */
#include "everyday.h"

EVERYDAY long sum(const int *a, int n) {
    long total = 0;
    for (int i = 0; i < n; i++)
        total += a[i];
    return total;
}

EVERYDAY int maximum(const int *a, int n) {
    int best = a[0];
    for (int i = 1; i < n; i++) {
        if (a[i] > best)
            best = a[i];
    }
    return best;
}

EVERYDAY int index_of(const int *a, int n, int wanted) {
    for (int i = 0; i < n; i++) {
        if (a[i] == wanted)
            return i;
    }
    return -1;
}

EVERYDAY int binary_search(const int *a, int n, int wanted) {
    int low = 0;
    int high = n - 1;
    while (low <= high) {
        int middle = low + (high - low) / 2;
        if (a[middle] == wanted)
            return middle;
        if (a[middle] < wanted)
            low = middle + 1;
        else
            high = middle - 1;
    }
    return -1;
}

EVERYDAY void swap(int *a, int *b) {
    int kept = *a;
    *a = *b;
    *b = kept;
}

EVERYDAY void reverse(int *a, int n) {
    for (int i = 0; i < n / 2; i++)
        swap(&a[i], &a[n - 1 - i]);
}

EVERYDAY void bubble_sort(int *a, int n) {
    for (int i = 0; i < n - 1; i++) {
        for (int j = 0; j < n - 1 - i; j++) {
            if (a[j] > a[j + 1]) {
                int kept = a[j];
                a[j] = a[j + 1];
                a[j + 1] = kept;
            }
        }
    }
}

EVERYDAY void insertion_sort(int *a, int n) {
    for (int i = 1; i < n; i++) {
        int key = a[i];
        int j = i - 1;
        while (j >= 0 && a[j] > key) {
            a[j + 1] = a[j];
            j--;
        }
        a[j + 1] = key;
    }
}

EVERYDAY int is_sorted(const int *a, int n) {
    for (int i = 1; i < n; i++) {
        if (a[i - 1] > a[i])
            return 0;
    }
    return 1;
}

EVERYDAY int unique(int *a, int n) {
    int kept = 0;
    for (int i = 0; i < n; i++) {
        if (kept == 0 || a[kept - 1] != a[i])
            a[kept++] = a[i];
    }
    return kept;
}

EVERYDAY void prefix_sums(const int *a, long *sums, size_t n) {
    long total = 0;
    for (size_t i = 0; i < n; i++) {
        total += a[i];
        sums[i] = total;
    }
}

EVERYDAY int best_run(const int *a, int n) {
    int best = 0;
    int current = 0;
    for (int i = 0; i < n; i++) {
        current += a[i];
        if (current < 0)
            current = 0;
        if (current > best)
            best = current;
    }
    return best;
}

EVERYDAY void merge(const int *a, int n, const int *b, int m, int *out) {
    int i = 0;
    int j = 0;
    while (i < n || j < m) {
        if (j == m || (i < n && a[i] <= b[j]))
            *out++ = a[i++];
        else
            *out++ = b[j++];
    }
}

EVERYDAY void histogram(const unsigned char *bytes, size_t n, unsigned short *bins) {
    memset(bins, 0, 16 * sizeof *bins);
    for (size_t i = 0; i < n; i++)
        bins[bytes[i] >> 4]++;
}

EVERYDAY void transpose(int m[4][4]) {
    for (int i = 0; i < 4; i++) {
        for (int j = 0; j < i; j++)
            swap(&m[i][j], &m[j][i]);
    }
}

EVERYDAY void multiply(const int *a, const int *b, int *c, int n) {
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) {
            int cell = 0;
            for (int k = 0; k < n; k++)
                cell += a[i * n + k] * b[k * n + j];
            c[i * n + j] = cell;
        }
    }
}

EVERYDAY int count_primes(int limit) {
    char composite[200] = {0};
    int count = 0;
    for (int i = 2; i < limit; i++) {
        if (composite[i])
            continue;
        count++;
        for (int j = i * i; j < limit; j += i)
            composite[j] = 1;
    }
    return count;
}

EVERYDAY void sift_down(int *heap, int n, int i) {
    for (;;) {
        int child = 2 * i + 1;
        if (child + 1 < n && heap[child + 1] > heap[child])
            child++;
        if (child >= n || heap[i] >= heap[child])
            break;
        swap(&heap[i], &heap[child]);
        i = child;
    }
}

EVERYDAY long binomial(int n, int k) {
    long row[n + 1];
    for (int i = 0; i <= n; i++) {
        row[i] = 1;
        for (int j = i - 1; j > 0; j--)
            row[j] += row[j - 1];
    }
    return row[k];
}

EVERYDAY void print_array(const int *a, int n) {
    for (int i = 0; i < n; i++)
        printf(i ? ", %d" : "%d", a[i]);
    putchar('\n');
}

int main(void) {
    unsigned seed = 1;
    for (int n = 1; n <= 37; n += 9) {
        int a[40], b[40], merged[80], m[4][4], product[16];
        long sums[40];
        unsigned short bins[16];
        for (int i = 0; i < 40; i++) {
            seed = seed * 1103515245 + 12345;
            a[i] = b[i] = (int)(seed >> 16 & 63) - 30;
        }
        printf("%ld %d %d %d\n", sum(a, n), maximum(a, n), index_of(a, n, a[20]), best_run(a, n));
        prefix_sums(a, sums, n);
        histogram((unsigned char *)a, n * sizeof *a, bins);
        printf("%ld %d %d %d\n", sums[n / 2], bins[0], bins[15], is_sorted(a, n));
        memcpy(m, a, sizeof m);
        transpose(m);
        multiply(a, (int *)m, product, 4);
        print_array(product, 16);
        reverse(b, n);
        sift_down(b, n, 0);
        print_array(b, n);
        bubble_sort(a, n);
        insertion_sort(b, 40);
        merge(a, n, b, 40, merged);
        print_array(merged, unique(merged, n + 40));
        printf("%d %d %d\n", is_sorted(a, n), binary_search(b, 40, a[0]), binary_search(a, n, 3));
        printf("%d %ld\n", count_primes(n * 5), binomial(n, n / 2));
    }
    return 0;
}
