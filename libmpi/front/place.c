/* Loads the core at the same address in all ranks of an oversubscribed host. A processor predicts branches by
 * their virtual addresses, so ranks that take turns on it then keep each other's predictions. The daemon draws
 * the place at random for each job, from as many as the kernel has for a large library. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "front.h"

/* The kernel maps a library at the top of the highest gap that has room. ROOM is more than the core needs.
 * Places are STEP apart, from the start of the ZONE in which the kernel maps now. */
static const uint64_t ROOM = 64 << 20, STEP = 2 << 20, PLACES = 1 << 19, ZONE = 1ull << 44;

/* A sanitizer would make shadow memory for a range that it saw. */
static uintptr_t reserve(uintptr_t start, size_t length, int flags) {
    return (uintptr_t)syscall(SYS_mmap, start, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

static void release(uintptr_t start, size_t length) {
    if (start != (uintptr_t)MAP_FAILED) syscall(SYS_munmap, start, length);
}

/* If the addresses above the place cannot be reserved, as under ulimit -v, the core goes where the kernel likes. */
void *covey_open_core(const char *path) {
    const char *place = getenv("COVEY_CORE_PLACE");
    uintptr_t above = (uintptr_t)MAP_FAILED;
    size_t length = 0;
    if (place && *place && sizeof(void *) == 8) {
        uintptr_t gap = reserve(0, ROOM, 0);
        release(gap, ROOM);
        uint64_t start = gap / ZONE * ZONE + strtoull(place, NULL, 10) % PLACES * STEP + ROOM;
        length = gap + ROOM - start;
        if (gap >= ZONE && start < gap) above = reserve(start, length, MAP_FIXED_NOREPLACE);
    }
    void *core = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    release(above, length);
    return core;
}
