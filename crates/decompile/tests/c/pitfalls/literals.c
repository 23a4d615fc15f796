/* Guards against: constant text written as a literal, where its place among its neighbours matters. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define APART __attribute__((noinline))

static const char magic[24] = "ustar-archive", brief[16] = "ustar-archive";
static const char days[][4] = {"Sun", "Mon", "Tue"};
static const char greeting[] = "hello, world";
static const char *volatile first, *volatile last;

APART void dump(const char *bytes, int count) {
    while (count--) printf("%02x", *bytes++ & 255);
    puts("");
}
APART void week(const char (*names)[4], int count) { for (int i = 0; i < count; i++) puts(names[i]); }
APART void initial(const char *name) { printf("<%c>\n", *name); }
APART void begin(void) { first = greeting; }
APART void end(void) { last = greeting + 5; }
APART long digit(int c) {
    const char *digits = "0123456789abcdef";
    return strchr(digits, c) - digits;
}

int main(int argc, char **argv) {
    dump(magic, 23 + argc);
    dump(brief, 15 + argc);
    dump("other text", 9 + argc);
    initial(days[2]);
    initial(days[1]);
    week(days, 2 + argc);
    begin();
    end();
    const char *number = "123abc";
    char *rest;
    strtol(number, &rest, 10);
    printf("%ld %ld %ld\n", last - first, digit('a' + argc), rest - number);
    return 0;
}
