/* Marks a function that the round trip measures. Its parameters are on one line, and a brace in the
 * first column ends it. */
#define EVERYDAY __attribute__((noinline))

#include <ctype.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
