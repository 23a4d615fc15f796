void *host_realloc(void *, u64) __asm__("realloc");

static inline u64 table_get(u32 table, wasm_index at) {
    check_range(at, 1, tables[table].size);
    return tables[table].items[at];
}

static inline void table_fill(u32 table, wasm_index to, u64 item, wasm_index count) {
    check_range(to, count, tables[table].size);
    while (count--) tables[table].items[to++] = item;
}

static inline void table_set(u32 table, wasm_index at, u64 item) {
    table_fill(table, at, item, 1);
}

static inline wasm_index table_size(u32 table) {
    return tables[table].size;
}

static inline wasm_index table_grow(u32 table, u64 item, wasm_index count) {
    u64 old = tables[table].size;
    if (count > tables[table].limit - old) return -1;
    u64 *items = host_realloc(tables[table].items, (old + count + 1) * sizeof *items);
    if (!items) return -1;
    tables[table].items = items;
    tables[table].size += count;
    table_fill(table, old, item, count);
    return old;
}

static inline void table_copy(u32 table, u32 source, wasm_index to, wasm_index from, wasm_index count) {
    check_range(to, count, tables[table].size);
    check_range(from, count, tables[source].size);
    __builtin_memmove(tables[table].items + to, tables[source].items + from, count * sizeof(u64));
}

static inline void table_init(u32 elem, u32 table, wasm_index to, u32 from, u32 count) {
    check_range(to, count, tables[table].size);
    check_range(from, count, elems[elem].size);
    while (count--) tables[table].items[to++] = elems[elem].items[from++];
}

static inline void *function_at(u32 type, u32 table, wasm_index at) {
    u64 function = non_null(table_get(table, at));
    if (functions[function].type != type) __builtin_trap();
    return functions[function].code;
}
