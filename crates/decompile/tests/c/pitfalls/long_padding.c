/* Guards against: a call taken not to return because a long run of padding follows it. */
#include <stdio.h>
int main(void) {
    puts("before");
    __asm__ volatile(".rept 40; nop; .endr");
    puts("after");
    return 0;
}
