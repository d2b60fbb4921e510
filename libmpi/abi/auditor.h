/* What the parts of the loader's auditor (redirect.c) share. It uses no C library, since the loader
 * would give it a second copy. The loader holds its lock during each of its calls. */
#pragma once

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

#define EXPORT __attribute__((visibility("default")))

/* Returns what follows the prefix, or null. */
static inline const char *after(const char *text, const char *prefix) {
    while (*prefix)
        if (*text++ != *prefix++) return NULL;
    return text;
}

static inline bool same(const char *a, const char *b) { return (a = after(a, b)) && !*a; }

/* Returns what follows the first occurrence of part, or null. */
static inline const char *after_first(const char *text, const char *part) {
    while (*text && !after(text, part)) text++;
    return after(text, part);
}

/* Returns the end of the copy. */
static inline char *copy(char *to, const char *from) {
    while ((*to = *from++)) to++;
    return to;
}

/* Returns the result, or a negative error number. */
static inline long system_call(long number, long a, long b, long c, long d) {
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10) : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c, x3 __asm__("x3") = d, x8 __asm__("x8") = number;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x8) : "memory");
    return x0;
#else
    (void)number, (void)a, (void)b, (void)c, (void)d;
    return -ENOSYS;
#endif
}

/* Stores a link's target in PATH_MAX bytes, and reports whether it has one. */
static inline bool read_link(const char *name, char *target) {
    long length = system_call(SYS_readlinkat, AT_FDCWD, (long)name, (long)target, PATH_MAX - 1);
    if (length > 0) target[length] = 0;
    return length > 0;
}

/* Returns the value of an entry in an object's dynamic section, or 0. */
static inline ElfW(Xword) dynamic_value(const struct link_map *object, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

/* Returns the table that such an entry names, or null. The loader relocates most of them. */
static inline const void *dynamic_table(const struct link_map *object, ElfW(Sxword) tag) {
    ElfW(Addr) address = dynamic_value(object, tag);
    return (void *)(address && address < object->l_addr ? object->l_addr + address : address);
}

/* Looks a symbol up in an object's GNU hash table: four counts, a Bloom filter, buckets and chains. */
static inline const ElfW(Sym) *find_symbol(const struct link_map *object, const char *name) {
    const uint32_t *counts = dynamic_table(object, DT_GNU_HASH);
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    if (!counts || !counts[0]) return NULL;
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(counts + 4) + counts[2]);
    const uint32_t *chains = buckets + counts[0];
    uint32_t hash = 5381;
    for (const char *c = name; *c; c++) hash = hash * 33 + (unsigned char)*c;
    for (uint32_t i = buckets[hash % counts[0]]; i && i >= counts[1]; i++) {
        if (same(names + symbols[i].st_name, name)) return &symbols[i];
        if (chains[i - counts[1]] & 1) break;
    }
    return NULL;
}
