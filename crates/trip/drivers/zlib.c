/* Packs and unpacks at each level and with each strategy, whole and in pieces. */
#include "sample.h"
#include <zlib.h>

int main(void) {
    make_sample();
    printf("%lx %lx\n", crc32(0, sample, SIZE), adler32(1, sample, SIZE));
    for (int level = 0; level <= 9; level++) {
        uLongf size = sizeof packed, back = SIZE;
        if (compress2(packed, &size, sample, SIZE, level) || uncompress(unpacked, &back, packed, size))
            return 1;
        report("level", level, size);
    }
    for (int strategy = 0; strategy <= Z_FIXED; strategy++) {
        z_stream out = {sample, SIZE}, in = {packed};
        deflateInit2(&out, 6, Z_DEFLATED, 16 + 12, 5, strategy);
        for (out.next_out = packed; out.avail_out = 700, deflate(&out, Z_FINISH) == Z_OK;) {}
        inflateInit2(&in, 16 + 12);
        in.next_out = unpacked;
        in.avail_out = SIZE;
        while (in.avail_in = 3 + strategy * 90, inflate(&in, Z_NO_FLUSH) == Z_OK) {}
        report("strategy", strategy, out.total_out);
        deflateEnd(&out);
        inflateEnd(&in);
    }
    uLongf back = SIZE;
    puts(zError(uncompress(unpacked, &back, sample, SIZE)));
    return 0;
}
