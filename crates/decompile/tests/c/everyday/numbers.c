/* Integer arithmetic and bit twiddling. */
#include "everyday.h"

EVERYDAY unsigned gcd(unsigned a, unsigned b) {
    while (b) {
        unsigned rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

EVERYDAY int clamp(int x, int low, int high) {
    if (x < low)
        return low;
    return x > high ? high : x;
}

EVERYDAY int distance(int a, int b) {
    return abs(a - b);
}

EVERYDAY int sign(long x) {
    return (x > 0) - (x < 0);
}

EVERYDAY int is_leap_year(int year) {
    return (year % 4 == 0 && year % 100 != 0) || year % 400 == 0;
}

EVERYDAY int digit_sum(long n) {
    int total = 0;
    while (n) {
        total += n % 10;
        n /= 10;
    }
    return total;
}

EVERYDAY int is_prime(int n) {
    if (n < 2)
        return 0;
    for (int d = 2; d * d <= n; d++) {
        if (n % d == 0)
            return 0;
    }
    return 1;
}

EVERYDAY uint64_t power_mod(uint64_t base, uint64_t exponent, uint64_t modulus) {
    uint64_t result = 1;
    for (base %= modulus; exponent; exponent >>= 1) {
        if (exponent & 1)
            result = result * base % modulus;
        base = base * base % modulus;
    }
    return result;
}

EVERYDAY int collatz_steps(unsigned long n) {
    int steps = 0;
    while (n != 1) {
        n = n % 2 ? 3 * n + 1 : n / 2;
        steps++;
    }
    return steps;
}

EVERYDAY int count_bits(unsigned x) {
    int count = 0;
    for (; x; x &= x - 1)
        count++;
    return count;
}

EVERYDAY uint32_t rotate_left(uint32_t x, int by) {
    return x << (by & 31) | x >> (-by & 31);
}

EVERYDAY uint32_t read_big_endian(const unsigned char *p) {
    return (uint32_t)p[0] << 24 | p[1] << 16 | p[2] << 8 | p[3];
}

EVERYDAY size_t round_up(size_t size, size_t alignment) {
    return (size + alignment - 1) & ~(alignment - 1);
}

EVERYDAY uint32_t crc32_of(const unsigned char *bytes, size_t n) {
    uint32_t crc = ~0u;
    for (size_t i = 0; i < n; i++) {
        crc ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc & 1 ? crc >> 1 ^ 0xedb88320 : crc >> 1;
    }
    return ~crc;
}

EVERYDAY unsigned integer_root(unsigned n) {
    unsigned x = n;
    unsigned y = n / 2 + n % 2;
    while (y < x) {
        x = y;
        y = (x + n / x) / 2;
    }
    return x;
}

EVERYDAY void split_time(int seconds, int *hours, int *minutes) {
    *hours = seconds / 3600;
    *minutes = seconds % 3600 / 60;
}

EVERYDAY short add_saturating(short a, short b) {
    int total = a + b;
    if (total > INT16_MAX)
        return INT16_MAX;
    if (total < INT16_MIN)
        return INT16_MIN;
    return total;
}

EVERYDAY long weigh(int a, int b, int c, int d, int e, int f, int g, long h) {
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;
}

static uint64_t state = 88172645463325252;

EVERYDAY uint64_t next_random(void) {
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

EVERYDAY int next_ticket(void) {
    static int last;
    return ++last;
}

int main(void) {
    for (int i = 0; i < 12; i++) {
        uint64_t r = next_random();
        int x = (int)r >> (2 * i + 2), y = (short)(r >> 40), hours, minutes;
        unsigned char bytes[8];
        memcpy(bytes, &r, 8);
        printf("%u %d %d %d\n", gcd(x, y), clamp(y, -9000, 9000), distance(x, y), sign(x % 3));
        printf("%d %d %d\n", is_leap_year(1800 + i * 50), digit_sum(r), is_prime(i * i + i - 1));
        printf("%lu %d\n", (unsigned long)power_mod(r, y, 1000003), collatz_steps(r % 999 + 1));
        printf("%d %x %x\n", count_bits(x), rotate_left(x, y), read_big_endian(bytes + i % 4));
        printf("%zu %x %u\n", round_up(r >> 44, 1 << i), crc32_of(bytes, i % 9), integer_root(x));
        split_time(x, &hours, &minutes);
        printf("%d %d %d %d\n", hours, minutes, add_saturating(x, y), next_ticket());
        printf("%ld\n", weigh(i, y, -i, minutes, hours, 1, y / 3, x));
    }
    return 0;
}
