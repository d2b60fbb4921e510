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

#define WEAK EXPORT __attribute__((weak))
#define TYPE_SYMBOLS(module, type, words)                                                                                 \
    WEAK MPI_Fint __##module##_MOD___def_init_##type[words] = {0};                                                        \
    WEAK void __##module##_MOD___copy_##type(const void *from, void *to) { memcpy(to, from, sizeof(MPI_Fint[words])); }   \
    WEAK struct type_table __##module##_MOD___vtab_##type = {                                                             \
        .size = sizeof(MPI_Fint[words]), .initial = __##module##_MOD___def_init_##type, .copy = __##module##_MOD___copy_##type}; \
    __attribute__((constructor)) static void hash_##type(void) {                                                          \
        if (!__##module##_MOD___vtab_##type.hash) __##module##_MOD___vtab_##type.hash = hash_of(#type);                   \
    }
#define POLYMORPHIC(module, kind, words) TYPE_SYMBOLS(module, module##_Mpi_##kind, words)

#define IN_F08_TYPES(kind) POLYMORPHIC(mpi_f08_types, kind, 1)
EACH_KIND(IN_F08_TYPES)
POLYMORPHIC(mpi_f08_types, status, MPI_F_STATUS_SIZE)

#include "modules.h"
