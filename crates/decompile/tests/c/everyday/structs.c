/* Structs by pointer and by value, and containers on the heap. */
#include "everyday.h"

struct point { int x, y; };
struct vec { double x, y; };
struct box { long left, top, right, bottom; };
struct person { char name[12]; unsigned char age; float height; long id; };
struct flags { unsigned ready : 1, mode : 3; int level : 6; };
struct node { int value; struct node *next; };
struct vector { int *items; size_t count, capacity; };
struct ring { int items[8]; unsigned head, tail; };
struct entry { char *key; int value; struct entry *next; };

EVERYDAY struct point point_add(struct point a, struct point b) {
    struct point total = {a.x + b.x, a.y + b.y};
    return total;
}

EVERYDAY struct vec vec_scale(const struct vec *v, double factor) {
    struct vec scaled = {v->x * factor, v->y * factor};
    return scaled;
}

EVERYDAY struct box box_around(long x, long y, long radius) {
    struct box box = {x - radius, y - radius, x + radius, y + radius};
    return box;
}

EVERYDAY long box_area(struct box box) {
    return (box.right - box.left) * (box.bottom - box.top);
}

EVERYDAY int box_contains(const struct box *box, const struct point *p) {
    return p->x >= box->left && p->x < box->right && p->y >= box->top && p->y < box->bottom;
}

EVERYDAY void person_init(struct person *p, const char *name, int age, float height) {
    snprintf(p->name, sizeof p->name, "%s", name);
    p->age = age;
    p->height = height;
    p->id = age * 1000L + name[0];
}

EVERYDAY const struct person *oldest(const struct person *people, int n) {
    const struct person *best = people;
    for (int i = 1; i < n; i++) {
        if (people[i].age > best->age)
            best = &people[i];
    }
    return best;
}

EVERYDAY void advance(struct flags *f, int by) {
    f->ready = !f->ready;
    f->mode++;
    f->level -= by;
}

EVERYDAY struct node *list_push(struct node *head, int value) {
    struct node *node = malloc(sizeof *node);
    if (!node)
        abort();
    node->value = value;
    node->next = head;
    return node;
}

EVERYDAY int list_length(const struct node *node) {
    int n = 0;
    for (; node; node = node->next)
        n++;
    return n;
}

EVERYDAY struct node *list_reverse(struct node *node) {
    struct node *previous = NULL;
    while (node) {
        struct node *next = node->next;
        node->next = previous;
        previous = node;
        node = next;
    }
    return previous;
}

EVERYDAY void list_remove(struct node **link, int value) {
    while (*link) {
        struct node *node = *link;
        if (node->value == value) {
            *link = node->next;
            free(node);
        } else {
            link = &node->next;
        }
    }
}

EVERYDAY void list_free(struct node *node) {
    while (node) {
        struct node *next = node->next;
        free(node);
        node = next;
    }
}

EVERYDAY int vector_push(struct vector *v, int item) {
    if (v->count == v->capacity) {
        size_t capacity = v->capacity ? v->capacity * 2 : 4;
        int *items = realloc(v->items, capacity * sizeof *items);
        if (!items)
            return -1;
        v->items = items;
        v->capacity = capacity;
    }
    v->items[v->count++] = item;
    return 0;
}

EVERYDAY void vector_erase(struct vector *v, size_t at) {
    v->count--;
    memmove(v->items + at, v->items + at + 1, (v->count - at) * sizeof *v->items);
}

EVERYDAY int ring_put(struct ring *ring, int item) {
    if (ring->tail - ring->head == 8)
        return 0;
    ring->items[ring->tail++ % 8] = item;
    return 1;
}

EVERYDAY int ring_take(struct ring *ring, int *item) {
    if (ring->head == ring->tail)
        return 0;
    *item = ring->items[ring->head++ % 8];
    return 1;
}

EVERYDAY char *join(const char *a, const char *b) {
    char *both = malloc(strlen(a) + strlen(b) + 1);
    if (both) {
        strcpy(both, a);
        strcat(both, b);
    }
    return both;
}

static struct entry *buckets[7];

EVERYDAY struct entry *table_find(const char *key) {
    struct entry *entry = buckets[(unsigned char)key[0] % 7];
    while (entry && strcmp(entry->key, key) != 0)
        entry = entry->next;
    return entry;
}

EVERYDAY int table_count(const char *key) {
    struct entry *entry = table_find(key);
    if (!entry) {
        struct entry **bucket = &buckets[(unsigned char)key[0] % 7];
        entry = calloc(1, sizeof *entry);
        entry->key = strdup(key);
        entry->next = *bucket;
        *bucket = entry;
    }
    return ++entry->value;
}

int main(void) {
    static const char *const names[] = {"Ada", "Grace", "Hal", "Ada", "Bartholomew the Long"};
    struct person people[5];
    struct flags flags = {0, 5, 3};
    struct node *list = NULL;
    struct vector vector = {0};
    struct ring ring = {{0}, -3u, -3u};
    struct point at = {-4, 9};
    struct vec v = {1.5, -2};
    for (int i = 0; i < 15; i++) {
        struct box box = box_around(i, 3, 6);
        int item = -1;
        at = point_add(at, (struct point){2, -1});
        v = vec_scale(&v, -1.5);
        printf("%d %d %g %g %ld %d\n", at.x, at.y, v.x, v.y, box_area(box), box_contains(&box, &at));
        person_init(&people[i % 5], names[i % 5], i * 29 % 90, 1.5f + i / 32.0f);
        const struct person *p = oldest(people, i % 5 + 1);
        advance(&flags, i % 3);
        printf("%s %d %g %ld %d %d %d\n", p->name, p->age, p->height, p->id, flags.ready, flags.mode, flags.level);
        list = list_reverse(list_push(list, i % 4));
        vector_push(&vector, i * i);
        int put = ring_put(&ring, i), taken = i % 3 == 0 && ring_take(&ring, &item);
        printf("%d %d %d %d %d\n", list->value, put, taken, item, table_count(names[i % 5]));
    }
    list_remove(&list, 1);
    vector_erase(&vector, 2);
    char *both = join(names[1], names[2]);
    printf("%d %zu %d %s %d\n", list_length(list), vector.capacity, vector.items[2], both, !table_find("Al"));
    list_free(list);
    free(vector.items);
    free(both);
    return 0;
}
