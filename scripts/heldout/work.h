// What the C and C++ drivers share: a fixed random source and a checksum.
#include <stddef.h>
#include <stdint.h>

static uint32_t state = 1, checksum = 0;

// The next pseudo-random number below `limit`.
static uint32_t below(uint32_t limit) {
  state = state * 1664525u + 1013904223u;
  return (state >> 8) % limit;
}

// Adds bytes to the checksum.
static void digest(const void *bytes, size_t length) {
  for (size_t i = 0; i < length; i++) checksum = checksum * 31 + ((const uint8_t *)bytes)[i];
}

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ANY(array) (array)[below(COUNT(array))]
