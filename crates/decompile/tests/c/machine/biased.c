/* Arrays that are indexed from far away, so that their base address lies outside their section. */
#include <stdio.h>
#define APART __attribute__((noinline))

int years[40] = {5, 6, 7};
static const char *const names[] = {"a", "b", "c"};

APART int of_year(long year) { return years[year - 1970]; }
APART const char *of_status(long status) { return names[status - 200]; }

int main(int argc, char **argv) {
    years[argc]++;
    printf("%d %s\n", of_year(1970 + argc), of_status(200 + argc));
    return 0;
}
