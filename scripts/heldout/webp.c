// Encodes a generated picture with libwebp, lossy and lossless, and decodes it again.
#include <stdio.h>

#include "src/webp/decode.h"
#include "src/webp/encode.h"
#include "work.h"

enum { SIDE = 384, STRIDE = 4 * SIDE };

static uint8_t pixels[SIDE * STRIDE];

int main(void) {
  for (int i = 0; i < SIDE * SIDE; i++) {
    int x = i % SIDE, y = i / SIDE;
    pixels[4 * i] = x + below(6);
    pixels[4 * i + 1] = (x * x + y * y) / 300;
    pixels[4 * i + 2] = (x / 24 + y / 16) % 2 ? 40 : 200 + below(20);
    pixels[4 * i + 3] = x < y / 2 ? 128 : 255;
  }
  for (int quality = 20; quality <= 100; quality += 40) {
    uint8_t *file;
    size_t size = quality < 100 ? WebPEncodeRGBA(pixels, SIDE, SIDE, STRIDE, quality, &file)
                                : WebPEncodeLosslessRGBA(pixels, SIDE, SIDE, STRIDE, &file);
    uint8_t *decoded = WebPDecodeRGBA(file, size, NULL, NULL);
    if (!decoded) return 1;
    digest(decoded, sizeof pixels);
    printf("%zu bytes, checksum %08x\n", size, checksum);
    WebPFree(decoded);
    WebPFree(file);
  }
}
