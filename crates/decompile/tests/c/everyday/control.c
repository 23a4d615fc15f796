/* Switches, callbacks, variadic functions and early exits. */
#include "everyday.h"
#include <errno.h>

EVERYDAY const char *day_name(int day) {
    switch (day) {
    case 0: return "Sunday";
    case 1: return "Monday";
    case 2: return "Tuesday";
    case 3: return "Wednesday";
    case 4: return "Thursday";
    case 5: return "Friday";
    case 6: return "Saturday";
    default: return "unknown";
    }
}

EVERYDAY int days_in_month(int month, int is_leap) {
    switch (month) {
    case 2:
        return is_leap ? 29 : 28;
    case 4:
    case 6:
    case 9:
    case 11:
        return 30;
    default:
        return 31;
    }
}

EVERYDAY int calculate(char operator, int a, int b) {
    switch (operator) {
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    case '/':
        return b ? a / b : 0;
    case '%':
        return b ? a % b : 0;
    }
    return -1;
}

EVERYDAY int interpret(const unsigned char *code, int x) {
    int stack[8];
    int top = 0;
    for (;;) {
        switch (*code++) {
        case 0:
            return stack[top - 1];
        case 1:
            stack[top++] = *code++;
            break;
        case 2:
            stack[top++] = x;
            break;
        case 3:
            top--;
            stack[top - 1] += stack[top];
            break;
        case 4:
            top--;
            stack[top - 1] *= stack[top];
            break;
        case 5:
            stack[top - 1] = -stack[top - 1];
            break;
        default:
            return -1;
        }
    }
}

EVERYDAY char grade(int score) {
    if (score >= 90)
        return 'A';
    if (score >= 75)
        return 'B';
    if (score >= 60)
        return 'C';
    return 'F';
}

EVERYDAY int hex_digit(int c) {
    if (c >= '0' && c <= '9')
        return c - '0';
    if (c >= 'a' && c <= 'f')
        return c - 'a' + 10;
    if (c >= 'A' && c <= 'F')
        return c - 'A' + 10;
    return -1;
}

EVERYDAY void fizz_buzz(int n) {
    if (n % 15 == 0)
        puts("FizzBuzz");
    else if (n % 3 == 0)
        puts("Fizz");
    else if (n % 5 == 0)
        puts("Buzz");
    else
        printf("%d\n", n);
}

EVERYDAY int square(int x) {
    return x * x;
}

EVERYDAY int negate(int x) {
    return -x;
}

EVERYDAY int larger(int a, int b) {
    return a > b ? a : b;
}

EVERYDAY void map(int *a, int n, int (*f)(int)) {
    for (int i = 0; i < n; i++)
        a[i] = f(a[i]);
}

EVERYDAY int fold(const int *a, int n, int value, int (*f)(int, int)) {
    for (int i = 0; i < n; i++)
        value = f(value, a[i]);
    return value;
}

EVERYDAY int descending(const void *a, const void *b) {
    int x = *(const int *)a;
    int y = *(const int *)b;
    return (x < y) - (x > y);
}

EVERYDAY int median(int *a, size_t n) {
    qsort(a, n, sizeof *a, descending);
    return a[n / 2];
}

static const struct command { const char *name; int (*run)(int); } commands[] = {
    {"square", square}, {"negate", negate}, {"hex", hex_digit}, {NULL, NULL},
};

EVERYDAY int dispatch(const char *name, int argument) {
    for (const struct command *c = commands; c->name; c++) {
        if (strcmp(c->name, name) == 0)
            return c->run(argument);
    }
    return 0;
}

EVERYDAY double cube(double x) {
    return x * x * x;
}

EVERYDAY double integrate(double (*f)(double), double from, double to, int steps) {
    double width = (to - from) / steps;
    double area = 0;
    for (int i = 0; i < steps; i++)
        area += f(from + (i + 0.5) * width) * width;
    return area;
}

EVERYDAY long add_all(int count, ...) {
    va_list arguments;
    long total = 0;
    va_start(arguments, count);
    while (count--)
        total += va_arg(arguments, int);
    va_end(arguments);
    return total;
}

EVERYDAY void report(const char *level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("[%s] ", level);
    vfprintf(stdout, format, arguments);
    va_end(arguments);
}

EVERYDAY int parse_port(const char *text, unsigned short *port) {
    char *end;
    errno = 0;
    long value = strtol(text, &end, 10);
    if (errno || end == text || *end || value < 1 || value > 65535)
        return -1;
    *port = value;
    return 0;
}

EVERYDAY int find_pair(const int *a, int n, int total) {
    for (int i = 0; i < n; i++) {
        for (int j = i + 1; j < n; j++) {
            if (a[i] + a[j] == total)
                return i * 100 + j;
        }
    }
    return -1;
}

EVERYDAY void require(int condition, const char *message) {
    if (!condition) {
        printf("fatal: %s\n", message);
        exit(0);
    }
}

int main(void) {
    static const unsigned char code[] = {2, 2, 4, 1, 7, 5, 3, 0, 9};
    static const char *const words[] = {"8080", "negate", "99999999999999999999", "hex", "12x", "square"};
    for (int i = 0; i < 16; i++) {
        int a[] = {i, 7, -3, 12 - i, 5, i * 2};
        unsigned short port = 0;
        printf("%s %d %d\n", day_name(i - 1), days_in_month(i, i & 2), calculate("+-*/%^"[i % 6], 47, i - 3));
        printf("%d %c %d\n", interpret(code + (i == 9) * 8, i), grade(i * 7), hex_digit(40 + i * 4));
        fizz_buzz(i);
        map(a, 6, i % 2 ? square : negate);
        printf("%d %d\n", fold(a, 6, -99, larger), find_pair(a, 6, -12));
        printf("%d %d %g\n", median(a, 6), dispatch(words[i % 6], 'A' + i), integrate(cube, -1, i, 8));
        int status = parse_port(words[i % 6], &port);
        report("info", "%d %d %ld %.2f\n", status, port, add_all(i % 9, 1, 2, 3, 4, 5, 6, 7, i), i / 4.0);
        require(i < 15, "the end");
    }
    return 1;
}
