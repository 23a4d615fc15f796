/* Scanning, copying and formatting text. */
#include "everyday.h"

EVERYDAY size_t length(const char *s) {
    const char *p = s;
    while (*p)
        p++;
    return p - s;
}

EVERYDAY int compare(const char *a, const char *b) {
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return (unsigned char)*a - (unsigned char)*b;
}

EVERYDAY char *copy_bounded(char *to, const char *from, size_t size) {
    size_t i;
    for (i = 0; i + 1 < size && from[i]; i++)
        to[i] = from[i];
    to[i] = '\0';
    return to;
}

EVERYDAY void reverse_text(char *s) {
    int n = strlen(s);
    for (int i = 0, j = n - 1; i < j; i++, j--) {
        char c = s[i];
        s[i] = s[j];
        s[j] = c;
    }
}

EVERYDAY void to_upper(char *s) {
    for (; *s; s++) {
        if (*s >= 'a' && *s <= 'z')
            *s -= 'a' - 'A';
    }
}

EVERYDAY int count_char(const char *s, char c) {
    int count = 0;
    for (; *s; s++) {
        if (*s == c)
            count++;
    }
    return count;
}

EVERYDAY int count_words(const char *s) {
    int words = 0;
    int inside = 0;
    for (; *s; s++) {
        if (isspace((unsigned char)*s)) {
            inside = 0;
        } else if (!inside) {
            inside = 1;
            words++;
        }
    }
    return words;
}

EVERYDAY int is_palindrome(const char *s) {
    size_t n = strlen(s);
    for (size_t i = 0; i < n / 2; i++) {
        if (s[i] != s[n - 1 - i])
            return 0;
    }
    return 1;
}

EVERYDAY int parse_int(const char *s) {
    int sign = 1;
    int value = 0;
    while (*s == ' ')
        s++;
    if (*s == '-') {
        sign = -1;
        s++;
    }
    while (*s >= '0' && *s <= '9')
        value = value * 10 + (*s++ - '0');
    return sign * value;
}

EVERYDAY char *format_unsigned(unsigned value, unsigned base, char *end) {
    *--end = '\0';
    do {
        *--end = "0123456789abcdef"[value % base];
        value /= base;
    } while (value);
    return end;
}

EVERYDAY const char *find_text(const char *text, const char *word) {
    for (; *text; text++) {
        int i = 0;
        while (word[i] && text[i] == word[i])
            i++;
        if (!word[i])
            return text;
    }
    return NULL;
}

EVERYDAY char *trim(char *s) {
    while (*s == ' ' || *s == '\t')
        s++;
    char *end = s + strlen(s);
    while (end > s && (end[-1] == ' ' || end[-1] == '\n'))
        end--;
    *end = '\0';
    return s;
}

EVERYDAY int ends_with(const char *s, const char *suffix) {
    size_t n = strlen(s);
    size_t m = strlen(suffix);
    return n >= m && strcmp(s + n - m, suffix) == 0;
}

EVERYDAY uint32_t hash_text(const char *s) {
    uint32_t hash = 2166136261u;
    while (*s)
        hash = (hash ^ (unsigned char)*s++) * 16777619;
    return hash;
}

EVERYDAY void caesar(char *s, int shift) {
    for (int i = 0; s[i]; i++) {
        if (s[i] >= 'a' && s[i] <= 'z')
            s[i] = 'a' + (s[i] - 'a' + shift) % 26;
    }
}

EVERYDAY int run_length(const char *in, char *out) {
    int n = 0;
    while (*in) {
        int run = 1;
        while (in[run] == in[0])
            run++;
        n += sprintf(out + n, "%d%c", run, *in);
        in += run;
    }
    return n;
}

EVERYDAY int is_anagram(const char *a, const char *b) {
    int counts[256] = {0};
    while (*a)
        counts[(unsigned char)*a++]++;
    while (*b)
        counts[(unsigned char)*b++]--;
    for (int i = 0; i < 256; i++) {
        if (counts[i])
            return 0;
    }
    return 1;
}

EVERYDAY int split(char *s, char separator, char **fields, int limit) {
    int n = 0;
    while (s && n < limit) {
        fields[n++] = s;
        s = strchr(s, separator);
        if (s)
            *s++ = '\0';
    }
    return n;
}

EVERYDAY const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

EVERYDAY int utf8_encode(unsigned code, unsigned char *out) {
    if (code < 0x80) {
        out[0] = code;
        return 1;
    }
    if (code < 0x800) {
        out[0] = 0xc0 | code >> 6;
        out[1] = 0x80 | (code & 0x3f);
        return 2;
    }
    out[0] = 0xe0 | code >> 12;
    out[1] = 0x80 | (code >> 6 & 0x3f);
    out[2] = 0x80 | (code & 0x3f);
    return 3;
}

int main(void) {
    const char *samples[] = {"", "level", "  -417 apples\tand pears \n", "aaabccdddd", "/usr/lib/a.so"};
    for (int i = 0; i < 5; i++) {
        const char *s = samples[i];
        char text[64], packed[128] = "", *fields[4];
        printf("%zu %d %d %d\n", length(s), compare(s, "lever"), count_char(s, 'a'), count_words(s));
        printf("%d %d %u %d\n", is_palindrome(s), parse_int(s), hash_text(s), ends_with(s, ".so"));
        printf("[%s] %s\n", trim(copy_bounded(text, s, sizeof text)), base_name(s));
        reverse_text(copy_bounded(text, s, 9));
        caesar(text, i + 11);
        puts(text);
        to_upper(text);
        puts(text);
        const char *found = find_text(s, "le");
        printf("%s %d\n", found ? found : "none", is_anagram(s, "ellev"));
        printf("%d %s\n", run_length(s, packed), packed);
        int n = split(copy_bounded(text, s, sizeof text), '/', fields, 4);
        printf("%d %s\n", n, fields[n - 1]);
        puts(format_unsigned(4000000000u >> i * 7, 2 + i * 3, text + sizeof text));
        unsigned char bytes[3];
        n = utf8_encode(40 << 2 * i, bytes);
        printf("%d %x %x\n", n, bytes[0], bytes[n - 1]);
    }
    return 0;
}
