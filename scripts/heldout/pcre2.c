// Searches generated text with PCRE2's backtracking and DFA matchers.
#include <pcre2.h>
#include <stdio.h>
#include <string.h>

#include "work.h"

static const char *const WORDS[] = {
    "level ", "the ",  "Quick ",       "ann@example.org ", "2024-02-29 ", "(a(b)c) ",
    "Grüße ", "λόγος ", "-12.5e3, ", "singing\n",        "0x7fA ",      "\"said so\" ",
};
static const char *const PATTERNS[] = {
    "\\b[\\w.]+@\\w+\\.(?:org|com)\\b", "(?<year>\\d{4})-(\\d\\d)-(\\d\\d)",
    "\\((?:[^()]++|(?R))*\\)",          "(?i)\\b(?:quick|grüsse|THE)\\s+\\p{L}+",
    "\\p{Greek}+|\\p{Lu}\\p{Ll}*",      "(?<![\\w.])-?\\d+(?:\\.\\d*)?(?:e\\d+)?",
    "(?m)^.*?ing$",                     "\"[^\"]*\"|0x[[:xdigit:]]+",
};

static char text[1600000];

int main(void) {
  size_t length = 0, found = 0;
  while (length + 32 < sizeof text) length = stpcpy(text + length, ANY(WORDS)) - text;
  pcre2_match_data *match = pcre2_match_data_create(16, NULL);
  for (size_t i = 0; i < 2 * COUNT(PATTERNS); i++) {
    int error, room[1000];
    size_t at;
    PCRE2_SPTR pattern = (PCRE2_SPTR)PATTERNS[i / 2], subject = (PCRE2_SPTR)text;
    pcre2_code *code = pcre2_compile(pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF, &error, &at, NULL);
    if (!code) return 1;
    for (at = 0;; found++) {
      int options = PCRE2_NO_UTF_CHECK;
      int groups = i % 2 ? pcre2_match(code, subject, length, at, options, match, NULL)
                         : pcre2_dfa_match(code, subject, length, at, options, match, NULL, room,
                                           COUNT(room));
      if (groups == PCRE2_ERROR_NOMATCH) break;
      if (groups < 0) return 2;
      size_t *span = pcre2_get_ovector_pointer(match);
      digest(span, 2 * sizeof *span);
      at = span[1];
    }
    pcre2_code_free(code);
  }
  printf("%zu matches, checksum %08x\n", found, checksum);
}
