/* The part of the loader's auditor (redirect.c) that makes stdout line-buffered in a program that
 * writes straight to mpirun and does not link Covey, so that a crash or a kill loses no whole line.
 * internal/launch/daemon/buffering.go gives the reasons. It calls the program's own C library. */
#include "auditor.h"

#include <stdio.h>
#include <stdlib.h>

static const struct link_map *libc;
static char buffer[1 << 16]; /* so that a block of many lines is still one write */

static void *find(const char *name) {
    const ElfW(Sym) *symbol = find_symbol(libc, name);
    return symbol ? (void *)(libc->l_addr + symbol->st_value) : NULL;
}

/* The loader calls this just before main, with the cookie that stands for the program's link map. */
EXPORT void la_preinit(uintptr_t *cookie) {
    for (const struct link_map *map = (void *)*cookie; map && !libc; map = map->l_next)
        if (after_first(map->l_name, "/libc.so.6")) libc = map;
    if (!libc) return;
    __typeof__(getenv) *get_variable = find("getenv");
    __typeof__(setvbuf) *set_buffer = find("setvbuf");
    FILE *out = find("_IO_2_1_stdout_");
    if (!get_variable || !set_buffer || !out || out->_IO_buf_base) return; /* stdbuf has chosen */
    const char *to_mpirun = get_variable("COVEY_STDOUT");
    char target[PATH_MAX];
    if (to_mpirun && read_link("/proc/self/fd/1", target) && same(target, to_mpirun)) set_buffer(out, buffer, _IOLBF, sizeof buffer);
}
