/* An auditor for the dynamic loader (rtld-audit(7)), which mpirun names in LD_AUDIT. Whenever the
 * process looks for another implementation's MPI library, by whatever route, it gets Covey's.
 * Unlike LD_LIBRARY_PATH this outranks an RPATH, and unlike LD_PRELOAD it loads nothing into a
 * program that has no use for MPI. */
#include "auditor.h"

#define SELF "/libcovey-redirect.so"

/* The names that programs link, and what serves each. The makefile gives LIBRARIES. */
static const struct {
    char name[40], file[48];
} libraries[] = {{"libmpi_abi.so.1", "/libmpi_abi.so.1"}, LIBRARIES};

static char path[PATH_MAX + sizeof libraries->file];
static char *folder_end; /* of this library's folder, which path starts with */

static const char *base_name(const char *name) {
    const char *base = name;
    for (; *name; name++)
        if (*name == '/') base = name + 1;
    return base;
}

__attribute__((constructor)) static void find_folder(int argc, char **argv, char **environment) {
    (void)argc, (void)argv;
    const char *list = NULL;
    while (*environment && !list) list = after(*environment++, "LD_AUDIT=");
    for (char *end = path; list && *list && end < path + PATH_MAX; list++) {
        if (after(list, SELF)) {
            folder_end = end;
            return;
        }
        *end = *list;
        end = *list == ':' ? path : end + 1;
    }
}

/* Returns Covey's library for a name such as libmpi.so.40 or libmpi.so.40.30.4, or null. */
static char *replacement(const char *name) {
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        const char *rest = after(base_name(name), libraries[i].name);
        if (rest && (!*rest || *rest == '.')) {
            copy(folder_end, libraries[i].file);
            return path;
        }
    }
    return NULL;
}

/* Python and Julia open a plain libmpi.so, whose links lead to the name that tells its ABI. */
static char *follow(const char *name) {
    static char link[2 * PATH_MAX], target[PATH_MAX];
    if (base_name(name) == name || base_name(name) - name > PATH_MAX) return NULL;
    const char *rest = after(base_name(name), "libmpi");
    while (rest && *rest && *rest != '.') rest++;
    if (!rest || !(rest = after(rest, ".so")) || *rest || rest - name > PATH_MAX) return NULL;
    copy(link, name);
    for (int hops = 0; hops < 8; hops++) {
        long folder = base_name(link) - link;
        if (!read_link(link, target) || folder > PATH_MAX) return NULL;
        if (replacement(target)) return path;
        copy(link + (*target == '/' ? 0 : folder), target);
    }
    return NULL;
}

EXPORT unsigned la_version(unsigned version) { return folder_end ? version : 0; }

/* Open MPI's wrappers link its inner libraries too, though programs use nothing of them. Its own tools
 * do, so Covey's library stands in only once the loader has come to its last folders. */
static char *stand_in(const char *name, unsigned stage) {
    bool inner = same(base_name(name), "libopen-pal.so.40") || same(base_name(name), "libopen-rte.so.40");
    return inner && stage == LA_SER_DEFAULT ? replacement("libmpi.so.40") : NULL;
}

/* The loader copies the answer. */
EXPORT char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage) {
    (void)cookie;
    return replacement(name) || follow(name) || stand_in(name, stage) ? path : (char *)name;
}
