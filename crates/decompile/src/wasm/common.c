static inline void check_range(u64 start, u64 count, u64 size) {
    if (start > size || count > size - start) __builtin_trap();
}

static inline void data_drop(u32 data) {
    datas[data].size = 0;
}

static inline void elem_drop(u32 elem) {
    elems[elem].size = 0;
}

static inline u64 non_null(u64 reference) {
    if (!reference) __builtin_trap();
    return reference;
}

static inline void *function_of(u64 reference) {
    return functions[non_null(reference)].code;
}
