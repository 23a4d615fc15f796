/* Functions that call themselves or each other. */
#include "everyday.h"

struct tree { int key; struct tree *left, *right; };

EVERYDAY unsigned long factorial(int n) {
    return n <= 1 ? 1 : n * factorial(n - 1);
}

EVERYDAY int fibonacci(int n) {
    if (n < 2)
        return n;
    return fibonacci(n - 1) + fibonacci(n - 2);
}

EVERYDAY int ackermann(int m, int n) {
    if (m == 0)
        return n + 1;
    if (n == 0)
        return ackermann(m - 1, 1);
    return ackermann(m - 1, ackermann(m, n - 1));
}

EVERYDAY void hanoi(int disks, char from, char to, char spare) {
    if (disks == 0)
        return;
    hanoi(disks - 1, from, spare, to);
    printf("%c>%c ", from, to);
    hanoi(disks - 1, spare, to, from);
}

int is_odd(unsigned n);

EVERYDAY int is_even(unsigned n) {
    return n == 0 ? 1 : is_odd(n - 1);
}

EVERYDAY int is_odd(unsigned n) {
    return n == 0 ? 0 : is_even(n - 1);
}

EVERYDAY struct tree *tree_insert(struct tree *tree, int key) {
    if (!tree) {
        tree = calloc(1, sizeof *tree);
        tree->key = key;
    } else if (key < tree->key) {
        tree->left = tree_insert(tree->left, key);
    } else if (key > tree->key) {
        tree->right = tree_insert(tree->right, key);
    }
    return tree;
}

EVERYDAY int tree_height(const struct tree *tree) {
    if (!tree)
        return 0;
    int left = tree_height(tree->left);
    int right = tree_height(tree->right);
    return 1 + (left > right ? left : right);
}

EVERYDAY void tree_print(const struct tree *tree) {
    if (!tree)
        return;
    tree_print(tree->left);
    printf("%d ", tree->key);
    tree_print(tree->right);
}

EVERYDAY void tree_free(struct tree *tree) {
    if (tree) {
        tree_free(tree->left);
        tree_free(tree->right);
        free(tree);
    }
}

EVERYDAY void quicksort(int *a, int low, int high) {
    if (low >= high)
        return;
    int pivot = a[high];
    int split = low;
    for (int i = low; i <= high; i++) {
        if (a[i] <= pivot) {
            int kept = a[i];
            a[i] = a[split];
            a[split++] = kept;
        }
    }
    quicksort(a, low, split - 2);
    quicksort(a, split, high);
}

EVERYDAY int matches(const char *pattern, const char *text) {
    if (*pattern == '*')
        return matches(pattern + 1, text) || (*text && matches(pattern, text + 1));
    if (!*pattern || !*text)
        return *pattern == *text;
    return (*pattern == '?' || *pattern == *text) && matches(pattern + 1, text + 1);
}

EVERYDAY int queens(unsigned all, unsigned columns, unsigned left, unsigned right) {
    if (columns == all)
        return 1;
    int ways = 0;
    for (unsigned open = all & ~(columns | left | right); open; open &= open - 1) {
        unsigned bit = open & -open;
        ways += queens(all, columns | bit, (left | bit) << 1, (right | bit) >> 1);
    }
    return ways;
}

long parse_sum(const char **at);

EVERYDAY long parse_atom(const char **at) {
    if (**at != '(')
        return strtol(*at, (char **)at, 10);
    ++*at;
    long value = parse_sum(at);
    ++*at;
    return value;
}

EVERYDAY long parse_sum(const char **at) {
    long value = parse_atom(at);
    while (**at == '+' || **at == '-') {
        if (*(*at)++ == '+')
            value += parse_atom(at);
        else
            value -= parse_atom(at);
    }
    return value;
}

int main(void) {
    struct tree *tree = NULL;
    int a[20];
    for (int i = 0; i < 20; i++) {
        a[i] = i * 53 % 31 - 12;
        tree = tree_insert(tree, a[i] / 2);
        printf("%lu %d %d %d\n", factorial(i), fibonacci(i), is_even(i), tree_height(tree));
    }
    tree_print(tree);
    tree_free(tree);
    hanoi(3, 'a', 'c', 'b');
    quicksort(a, 0, 19);
    for (int i = 0; i < 20; i++)
        printf("%d ", a[i]);
    const char *sum = "12-(3+4-(5-20))+100";
    printf("\n%d %d %ld\n", ackermann(2, 3), queens(63, 0, 0, 0), parse_sum(&sum));
    printf("%d %d %d\n", matches("*.?", "main.c"), matches("a*b", "acbd"), matches("**", ""));
    return 0;
}
