/* The memory starts a reservation that no 32-bit address and offset can leave. */
u64 memory_bytes;
static u64 memory_limit;
void *host_mmap(void *, u64, int, int, int, long) __asm__("mmap");
int host_mprotect(void *, u64, int) __asm__("mprotect");

static inline wasm_index memory_size(void) {
    return memory_bytes >> 16;
}

static inline wasm_index memory_grow(wasm_index pages) {
    enum { READ_WRITE = 3 };
    u64 old = memory_size(), bytes = (u64)pages << 16;
    if (pages > memory_limit - old) return -1;
    if (bytes && host_mprotect(memory + memory_bytes, bytes, READ_WRITE)) return -1;
    memory_bytes += bytes;
    return old;
}

static void memory_create(u64 pages, u64 limit) {
    enum { NO_ACCESS = 0, PRIVATE_ANONYMOUS = 0x22 };
    memory = host_mmap(0, (limit << 16) + (9ul << 30), NO_ACCESS, PRIVATE_ANONYMOUS, -1, 0);
    memory_limit = limit;
    if (memory == (u8 *)-1 || memory_grow(pages)) __builtin_trap();
}

static inline void memory_copy(wasm_index to, wasm_index from, wasm_index count) {
    check_range(to, count, memory_bytes);
    check_range(from, count, memory_bytes);
    __builtin_memmove(memory + to, memory + from, count);
}

static inline void memory_fill(wasm_index to, u32 byte, wasm_index count) {
    check_range(to, count, memory_bytes);
    __builtin_memset(memory + to, byte, count);
}

static inline void memory_init(u32 data, wasm_index to, u32 from, u32 count) {
    check_range(to, count, memory_bytes);
    check_range(from, count, datas[data].size);
    __builtin_memcpy(memory + to, datas[data].bytes + from, count);
}
