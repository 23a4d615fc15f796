/* Guards against: losing what the linker and the loader arrange, and jumps that are not plain. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>
#define FN __attribute__((noinline))
volatile int one = 1;

_Thread_local int calls = 5;
static _Thread_local long history[4];
_Thread_local const char *greeting = "hello";
FN int remember(int i) { history[i] += ++calls; return history[i] + history[0]; }
FN int *address_of_calls(void) { return &calls; }

static int order;
__attribute__((constructor(200))) static void second(void) { order = order * 10 + 2 * one; }
__attribute__((constructor(101))) static void first(void) { order = order * 10 + one; }
__attribute__((destructor(200))) static void before_last(void) { puts("one"); }
__attribute__((destructor(101))) static void last(void) { puts("two"); }
static void farewell(void) { fputs("bye\n", stdout); }
extern int missing(void) __attribute__((weak));

static int numbers[5] = {5, 3, 9, 1, 7};
const int primes[6] = {2, 3, 5, 7, 11, 13};
const char motto[] = "onward";
static const char *const names[] = {"zero", "one", "two"};
static struct node { struct node *next; int *number; size_t (*measure)(const char *); } ring[2] = {
    {ring + 1, numbers + 5, strlen}, {ring, numbers, 0}};
static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
FN const char *colour(int n) {
    switch (n) { case 0: return "red"; case 1: return "green"; case 2: return "blue"; case 3: return "grey"; default: return "none"; }
}

FN int run(const unsigned char *code) {
    static void *const labels[] = {&&add, &&twice, &&stop};
    int value = 0;
    goto *labels[*code++];
add: value += *code++; goto *labels[*code++];
twice: value *= 2; goto *labels[*code++];
stop: return value;
}
__attribute__((cold, noinline)) static void complain(int n) { printf("odd %d\n", n); }
__attribute__((noreturn, noinline)) static void quit(int n) { printf("quit %d\n", n); exit(0); }
FN int padded(int n) { complain(n); __asm__ volatile(".rept 20; nop; .endr"); return n + 1; }
FN int nested(int a, int b) {
    for (int sum = 0;; a++) switch (a & 7) {
        case 0: sum += 3; break;
        case 1: complain(sum); break;
        case 2: switch (b++) { case 10: sum--; break; case 11: sum *= 5; break; case 12: sum ^= 9; break; case 13: return sum; case 14: sum <<= 2; break; case 15: quit(sum); } break;
        case 3: sum += b; break;
        case 4: sum -= a; break;
        case 5: sum |= 16; break;
        case 6: case 7: sum += one; break;
        default: __builtin_unreachable();
    }
}

atomic_int counter; atomic_uchar small; atomic_long big;
FN long atomics(int n) {
    int expected = n;
    long sum = atomic_fetch_add(&counter, n);
    sum += atomic_compare_exchange_strong(&counter, &expected, 9);
    sum += atomic_compare_exchange_strong(&counter, &expected, 4);
    sum += expected + atomic_exchange(&small, 200);
    atomic_fetch_or(&big, 1L << 40), atomic_store(&counter, 1), atomic_thread_fence(memory_order_seq_cst);
    sum += (atomic_fetch_sub(&counter, 1) == 1) + atomic_fetch_xor(&big, 5) + atomic_fetch_add(&small, 100);
    return sum + small;
}

static volatile sig_atomic_t rung;
static long turns;
static void ring_bell(int number) { rung = number; }
FN int wait_for_bell(void) {
    signal(SIGALRM, ring_bell);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 2000}, 0);
    while (!rung) turns++;
    return rung;
}

int main(int argc, char **argv, char **environment) {
    int k = one;
    atexit(farewell);
    int now = remember(k);
    *address_of_calls() += now;
    now = remember(0);
    printf("%d %d %s %d %d\n", now, calls, greeting, order, missing ? missing() : 0);
    qsort(numbers, 5, sizeof *numbers, compare);
    for (int *p = numbers; p != ring[k].next->number; p++) printf("%d ", *p);
    printf("%zu %s %s\n", ring[k - 1].measure(names[k + 1]), colour(k + 1), colour(9 * k));
    printf("%d %s\n", primes[k + 2], motto + k);
    char *words[] = {"x", "-n", "7", 0};
    errno = 0;
    printf("%c", getopt(3, words, "n:"));
    fprintf(stdout, " %s %d %d %d\n", optarg, optind, errno, argv[argc] == 0 && environment != 0);
    printf("%d %ld\n", run((const unsigned char[]){0, 3 * k, 1, 0, 1, 1, 2}), atomics(k));
    printf("%d %d\n", nested(padded(0), 9 + k), wait_for_bell());
    return nested(2, 13 + k);
}
