/* The part of the loader's auditor (redirect.c) that makes stdout line-buffered in a program that
 * writes straight to mpirun and does not link Covey, so that a crash or a kill loses no whole line.
 * internal/launch/daemon/buffering.go gives the reasons. It calls the program's own C library. */
#define _GNU_SOURCE
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static const struct link_map *libc;
static char buffer[1 << 16]; /* so that a block of many lines is still one write */

static bool same(const char *a, const char *b) {
    while (*a && *a == *b) a++, b++;
    return *a == *b;
}

/* Returns the table that an entry of libc's dynamic section names, or null. */
static const void *table(ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = libc->l_ld; entry->d_tag != DT_NULL; entry++) {
        ElfW(Addr) address = entry->d_un.d_ptr; /* the loader relocates it on most processors */
        if (entry->d_tag == tag) return (void *)(address < libc->l_addr ? libc->l_addr + address : address);
    }
    return NULL;
}

/* Looks a symbol up in libc's GNU hash table: four counts, a Bloom filter, buckets and chains. */
static void *find(const char *name) {
    const uint32_t *counts = table(DT_GNU_HASH);
    const ElfW(Sym) *symbols = table(DT_SYMTAB);
    const char *names = table(DT_STRTAB);
    if (!counts) return NULL;
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(counts + 4) + counts[2]);
    const uint32_t *chains = buckets + counts[0];
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++) hash = hash * 33 + (unsigned char)*c;
    for (uint32_t i = buckets[hash % counts[0]]; i >= counts[1]; i++) {
        if (same(names + symbols[i].st_name, name)) return (void *)(libc->l_addr + symbols[i].st_value);
        if (chains[i - counts[1]] & 1) break;
    }
    return NULL;
}

/* The loader calls this just before main, with the cookie that stands for the program's link map. */
EXPORT void la_preinit(uintptr_t *cookie) {
    for (const struct link_map *map = (void *)*cookie; map && !libc; map = map->l_next)
        for (const char *c = map->l_name; *c; c++)
            if (same(c, "/libc.so.6")) libc = map;
    if (!libc) return;
    __typeof__(getenv) *get_variable = find("getenv");
    __typeof__(readlink) *read_link = find("readlink");
    __typeof__(setvbuf) *set_buffer = find("setvbuf");
    FILE *out = find("_IO_2_1_stdout_");
    if (!get_variable || !read_link || !set_buffer || !out || out->_IO_buf_base) return; /* stdbuf has chosen */
    const char *to_mpirun = get_variable("COVEY_STDOUT");
    char target[64];
    int *error = ((int *(*)(void))find("__errno_location"))();
    ssize_t length = to_mpirun ? read_link("/proc/self/fd/1", target, sizeof target - 1) : -1;
    *error = 0; /* as C promises at the start of main */
    if (length < 0) return;
    target[length] = 0;
    if (same(target, to_mpirun)) set_buffer(out, buffer, _IOLBF, sizeof buffer);
}
