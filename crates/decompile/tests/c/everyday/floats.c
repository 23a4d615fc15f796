/* Floating point, alone and mixed with integers. */
#include "everyday.h"
#include <math.h>

EVERYDAY double mean(const double *a, int n) {
    double total = 0;
    for (int i = 0; i < n; i++)
        total += a[i];
    return n ? total / n : 0;
}

EVERYDAY double deviation(const double *a, int n) {
    double middle = mean(a, n);
    double squares = 0;
    for (int i = 0; i < n; i++)
        squares += (a[i] - middle) * (a[i] - middle);
    return sqrt(squares / n);
}

EVERYDAY float dot(const float *a, const float *b, size_t n) {
    float total = 0;
    for (size_t i = 0; i < n; i++)
        total += a[i] * b[i];
    return total;
}

EVERYDAY void scale(float *a, int n, float factor) {
    for (int i = 0; i < n; i++)
        a[i] *= factor;
}

EVERYDAY double horner(const double *coefficients, int degree, double x) {
    double value = 0;
    for (int i = degree; i >= 0; i--)
        value = value * x + coefficients[i];
    return value;
}

EVERYDAY float lerp(float a, float b, float t) {
    return a + (b - a) * t;
}

EVERYDAY double to_fahrenheit(double celsius) {
    return celsius * 9 / 5 + 32;
}

EVERYDAY double newton_root(double x) {
    double guess = x + 1;
    while (fabs(guess * guess - x) > 1e-9)
        guess = (guess + x / guess) / 2;
    return guess;
}

EVERYDAY int round_half_away(double x) {
    return x < 0 ? (int)(x - 0.5) : (int)(x + 0.5);
}

EVERYDAY double saturate(double x) {
    if (x < 0)
        return 0;
    if (x > 1)
        return 1;
    return x;
}

EVERYDAY int solve_quadratic(double a, double b, double c, double *roots) {
    double discriminant = b * b - 4 * a * c;
    if (discriminant < 0)
        return 0;
    roots[0] = (-b + sqrt(discriminant)) / (2 * a);
    roots[1] = (-b - sqrt(discriminant)) / (2 * a);
    return discriminant == 0 ? 1 : 2;
}

EVERYDAY double compound(double amount, float rate, int years) {
    while (years-- > 0)
        amount += amount * rate;
    return amount;
}

EVERYDAY int escape_time(double re, double im) {
    double x = 0;
    double y = 0;
    int steps = 0;
    while (x * x + y * y <= 4 && steps < 50) {
        double next = x * x - y * y + re;
        y = 2 * x * y + im;
        x = next;
        steps++;
    }
    return steps;
}

EVERYDAY double percent(unsigned long part, unsigned long whole) {
    return 100.0 * part / whole;
}

EVERYDAY double decay(double start, double time) {
    return start * exp(-time / 3) + pow(time, 1.5);
}

EVERYDAY void extremes(const double *a, int n, double *low, double *high) {
    *low = *high = a[0];
    for (int i = 1; i < n; i++) {
        if (a[i] < *low)
            *low = a[i];
        if (a[i] > *high)
            *high = a[i];
    }
}

int main(void) {
    double a[21], roots[2] = {0, 0}, low, high;
    float f[21];
    for (int i = 0; i < 21; i++)
        f[i] = a[i] = (i * 37 % 23 - 9) / 4.0;
    for (int n = 1; n < 21; n += 3) {
        double x = a[n];
        scale(f, n, 1.25f);
        extremes(a, n, &low, &high);
        printf("%.17g %.17g %.9g\n", mean(a, n), deviation(a, n), dot(f, f + 1, n));
        printf("%.17g %.9g %g %g\n", horner(a, n, x), lerp(x, n, 0.3f), low, high);
        printf("%g %.17g %d %g\n", to_fahrenheit(x), newton_root(n), round_half_away(x), saturate(x));
        int count = solve_quadratic(1, x, a[n - 1], roots);
        printf("%d %g %g %.17g\n", count, roots[0], roots[1], compound(x, 0.05f, n));
        printf("%d %.17g %.12g\n", escape_time(x / 4, 0.6), percent(-n, 7ul << n), decay(x, n));
    }
    printf("%g\n", saturate(NAN));
    return 0;
}
