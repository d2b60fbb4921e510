/* What programs import from another implementation's Fortran modules, under gfortran's names. */
#include <string.h>

#include "fortran_handles.h"
#include "sections.h"

/* As in libmpi/fortran/abi/sentinels.c, they are not in .bss. */
#define DEFINE_BLOCK(type, name, length) __attribute__((section(".data"), aligned(64))) type name[length];
EACH_BLOCK(DEFINE_BLOCK)

__attribute__((constructor)) static void tell_c(void) {
    MPI_F_STATUS_IGNORE = F_STATUS_IGNORE;
    MPI_F_STATUSES_IGNORE = F_STATUSES_IGNORE;
    MPI_F08_STATUS_IGNORE = F08_STATUS_IGNORE;
    MPI_F08_STATUSES_IGNORE = F08_STATUSES_IGNORE;
}

#define EACH_KIND(X) X(comm) X(datatype) X(errhandler) X(file) X(group) X(info) X(message) X(op) X(request) X(session) X(win)

static int equal(const MPI_Fint *a, const MPI_Fint *b) { return *a == *b; }
static int unequal(const MPI_Fint *a, const MPI_Fint *b) { return *a != *b; }

/* A derived type in a polymorphic variable needs these three, which gfortran puts in the type's module.
 * They are weak because Covey's own mpi_f08_types has them too. */
struct type_table {
    int hash; /* of the module's name and the type's */
    size_t size;
    const void *extends, *initial, *copy, *finalize, *deallocate;
};

static int hash_of(const char *name) {
    unsigned hash = 0;
    while (*name) hash = hash * 65599 + (unsigned char)*name++;
    return (int)(hash % 100000000);
}

#define POLYMORPHIC(module, kind, words)                                                                                  \
    EXPORT __attribute__((weak)) MPI_Fint TYPE_SYMBOL(module, def_init, kind)[words] = {0};                               \
    EXPORT __attribute__((weak)) void TYPE_SYMBOL(module, copy, kind)(const void *from, void *to) {                       \
        memcpy(to, from, sizeof(MPI_Fint[words]));                                                                        \
    }                                                                                                                     \
    EXPORT __attribute__((weak)) struct type_table TYPE_SYMBOL(module, vtab, kind) = {                                    \
        .size = sizeof(MPI_Fint[words]), .initial = TYPE_SYMBOL(module, def_init, kind), .copy = TYPE_SYMBOL(module, copy, kind)}; \
    __attribute__((constructor)) static void hash_##module##_##kind(void) {                                               \
        if (!TYPE_SYMBOL(module, vtab, kind).hash) TYPE_SYMBOL(module, vtab, kind).hash = hash_of(#module "_Mpi_" #kind); \
    }
#define TYPE_SYMBOL(module, what, kind) __##module##_MOD___##what##_##module##_Mpi_##kind

#define IN_F08_TYPES(kind) POLYMORPHIC(mpi_f08_types, kind, 1)
EACH_KIND(IN_F08_TYPES)
POLYMORPHIC(mpi_f08_types, status, MPI_F_STATUS_SIZE)

#include "modules.h"
