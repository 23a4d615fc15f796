/* Runs the checks that `trip scripts` appends to a module's C, and prints each that fails. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

void run_checks(void);

static sigjmp_buf trapped;

static void on_trap(int signal) {
    siglongjmp(trapped, 1);
}

/* `action` gives whether its results are right. */
void expect(int (*action)(void), int traps, int line) {
    if (sigsetjmp(trapped, 1)) {
        if (!traps) printf("line %d traps\n", line);
    } else if (!action() || traps) {
        printf(traps ? "line %d does not trap\n" : "line %d has the wrong result\n", line);
    }
}

int main(void) {
    signal(SIGILL, on_trap);
    signal(SIGTRAP, on_trap);
    signal(SIGSEGV, on_trap);
    run_checks();
    return 0;
}
