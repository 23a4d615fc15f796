/* Runs a decompiled WASI command:
 *
 *     phial decompile app.wasm -o app.c && cc -O1 app.c examples/wasi.c -o app
 *
 * The command gets its arguments, the three standard streams, the clocks and random bytes. It has
 * no environment and no files. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

typedef uint32_t u32;
typedef uint64_t u64;

extern unsigned char *memory;
extern u64 memory_bytes;
void wasm_instantiate(void);
void wasm__start(void);

enum { SUCCESS = 0, BADF = 8, INVAL = 28, IO = 29, NOSYS = 52, SPIPE = 70 };
enum { STREAMS = 3 };

#define WASI(name) u32 wasi_snapshot_preview1_##name

static int argument_count;
static char **arguments;

/* The `size` bytes at `address`, which must be in the memory. */
static void *at(u64 address, u64 size) {
    if (address + size > memory_bytes) abort();
    return memory + address;
}

static u32 load32(u64 address) {
    u32 value;
    memcpy(&value, at(address, 4), 4);
    return value;
}

/* Stores the low `size` bytes of `value`. */
static u32 store(u64 address, u64 value, int size) {
    memcpy(at(address, size), &value, size);
    return SUCCESS;
}

WASI(args_sizes_get)(u32 count, u32 size) {
    u64 bytes = 0;
    for (int i = 0; i < argument_count; i++) bytes += strlen(arguments[i]) + 1;
    store(count, argument_count, 4);
    return store(size, bytes, 4);
}

WASI(args_get)(u32 pointers, u32 buffer) {
    for (int i = 0; i < argument_count; i++) {
        size_t size = strlen(arguments[i]) + 1;
        store(pointers + 4ul * i, buffer, 4);
        memcpy(at(buffer, size), arguments[i], size);
        buffer += size;
    }
    return SUCCESS;
}

WASI(environ_sizes_get)(u32 count, u32 size) {
    store(count, 0, 4);
    return store(size, 0, 4);
}

WASI(environ_get)(u32 pointers, u32 buffer) {
    return SUCCESS;
}

/* Reads or writes a list of buffers, as far as the first that is not done whole. */
static u32 transfer(int is_write, u32 fd, u64 vectors, u32 count, u32 result) {
    u64 total = 0;
    if (fd >= STREAMS) return BADF;
    for (; count > 0; count--, vectors += 8) {
        u32 size = load32(vectors + 4);
        void *bytes = at(load32(vectors), size);
        ssize_t done = is_write ? write(fd, bytes, size) : read(fd, bytes, size);
        if (done < 0) return IO;
        total += done;
        if (done < size) break;
    }
    return store(result, total, 4);
}

WASI(fd_read)(u32 fd, u32 vectors, u32 count, u32 result) {
    return transfer(0, fd, vectors, count, result);
}

WASI(fd_write)(u32 fd, u32 vectors, u32 count, u32 result) {
    return transfer(1, fd, vectors, count, result);
}

WASI(fd_fdstat_get)(u32 fd, u32 result) {
    enum { CHARACTER_DEVICE = 2, READ_WRITE = 1 << 1 | 1 << 6 };
    if (fd >= STREAMS) return BADF;
    store(result, isatty(fd) ? CHARACTER_DEVICE : 0, 8);
    store(result + 8ul, READ_WRITE, 8);
    return store(result + 16ul, 0, 8);
}

WASI(fd_seek)(u32 fd, u64 offset, u32 whence, u32 result) {
    return fd < STREAMS ? SPIPE : BADF;
}

WASI(fd_close)(u32 fd) {
    return fd < STREAMS ? SUCCESS : BADF;
}

WASI(fd_prestat_get)(u32 fd, u32 result) {
    return BADF;
}

static u32 read_clock(int (*read)(clockid_t, struct timespec *), u32 clock, u32 result) {
    struct timespec time;
    if (read(clock ? CLOCK_MONOTONIC : CLOCK_REALTIME, &time)) return INVAL;
    return store(result, time.tv_sec * 1000000000ul + time.tv_nsec, 8);
}

WASI(clock_time_get)(u32 clock, u64 precision, u32 result) {
    return read_clock(clock_gettime, clock, result);
}

WASI(clock_res_get)(u32 clock, u32 result) {
    return read_clock(clock_getres, clock, result);
}

WASI(random_get)(u32 buffer, u32 size) {
    return getrandom(at(buffer, size), size, 0) == size ? SUCCESS : IO;
}

WASI(sched_yield)(void) {
    return SUCCESS;
}

void wasi_snapshot_preview1_proc_exit(u32 status) {
    exit(status);
}

/* The rest answer that they are not there, whatever they are given. */
#define ABSENT(name) WASI(name)(void) { return NOSYS; }
ABSENT(fd_advise) ABSENT(fd_allocate) ABSENT(fd_datasync) ABSENT(fd_fdstat_set_flags)
ABSENT(fd_fdstat_set_rights) ABSENT(fd_filestat_get) ABSENT(fd_filestat_set_size)
ABSENT(fd_filestat_set_times) ABSENT(fd_pread) ABSENT(fd_prestat_dir_name) ABSENT(fd_pwrite)
ABSENT(fd_readdir) ABSENT(fd_renumber) ABSENT(fd_sync) ABSENT(fd_tell) ABSENT(path_create_directory)
ABSENT(path_filestat_get) ABSENT(path_filestat_set_times) ABSENT(path_link) ABSENT(path_open)
ABSENT(path_readlink) ABSENT(path_remove_directory) ABSENT(path_rename) ABSENT(path_symlink)
ABSENT(path_unlink_file) ABSENT(poll_oneoff) ABSENT(proc_raise) ABSENT(sock_accept) ABSENT(sock_recv)
ABSENT(sock_send) ABSENT(sock_shutdown)

int main(int argc, char **argv) {
    argument_count = argc;
    arguments = argv;
    wasm_instantiate();
    wasm__start();
    return 0;
}
