static inline u64 non_null(u64 reference) {
    if (!reference) __builtin_trap();
    return reference;
}

static inline void *function_of(u64 reference) {
    return functions[non_null(reference)].code;
}
