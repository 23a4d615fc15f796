/* Packs and unpacks at levels that cover each match finder, and as a stream with a prefix. */
#include "sample.h"
#include <zstd.h>

int main(void) {
    static const int levels[] = {-5, 1, 3, 5, 6, 9, 13, 16, 19};
    make_sample();
    for (int i = 0; i < 9; i++) {
        size_t size = ZSTD_compress(packed, sizeof packed, sample, SIZE, levels[i]);
        if (ZSTD_isError(size) || ZSTD_decompress(unpacked, SIZE, packed, size) != SIZE) return 1;
        report("level", levels[i], size);
    }
    ZSTD_CCtx *packer = ZSTD_createCCtx();
    ZSTD_DCtx *unpacker = ZSTD_createDCtx();
    ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, 1);
    ZSTD_CCtx_setParameter(packer, ZSTD_c_enableLongDistanceMatching, 1);
    ZSTD_CCtx_refPrefix(packer, sample + 50000, 30000);
    ZSTD_DCtx_refPrefix(unpacker, sample + 50000, 30000);
    ZSTD_outBuffer out = {packed, sizeof packed, 0}, back = {unpacked, SIZE, 0};
    for (size_t at = 0; at < SIZE; at += 10000) {
        ZSTD_inBuffer in = {sample + at, 10000, 0};
        ZSTD_compressStream2(packer, &out, &in, at + 10000 < SIZE ? ZSTD_e_flush : ZSTD_e_end);
    }
    for (ZSTD_inBuffer in = {packed, 0, 0}; in.pos < out.pos;) {
        in.size = in.pos + 999 < out.pos ? in.pos + 999 : out.pos;
        if (ZSTD_isError(ZSTD_decompressStream(unpacker, &back, &in))) return 1;
    }
    report("stream", 3, out.pos);
    puts(ZSTD_getErrorName(ZSTD_decompress(unpacked, SIZE, sample, SIZE)));
    ZSTD_freeCCtx(packer);
    ZSTD_freeDCtx(unpacker);
    return 0;
}
