/* The names in MPICH's modules, for modules.c. */
#include "sizes.h"

#define CONSTANT(name, value) EXPORT const MPI_Fint __mpi_f08_compile_constants_MOD_##name = value;
EACH_FORTRAN_HANDLE(CONSTANT)

#define F08(name, target) ALIAS(__mpi_f08_types_MOD_mpi_##name, target);
#define OPERATORS(kind)                                                                \
    F08(kind##_eq, equal) F08(kind##_f08_eq_f, equal) F08(kind##_f_eq_f08, equal)      \
    F08(kind##_neq, unequal) F08(kind##_f08_neq_f, unequal) F08(kind##_f_neq_f08, unequal) \
    ALIAS(__mpi_constants_MOD_##kind##eq, equal);                                      \
    ALIAS(__mpi_constants_MOD_##kind##neq, unequal);
EACH_KIND(OPERATORS)

#define IN_CONSTANTS(kind) POLYMORPHIC(mpi_constants, kind, 1)
EACH_KIND(IN_CONSTANTS)
POLYMORPHIC(mpi_constants, status, MPI_F_STATUS_SIZE)

#define F08_SIZE(type, bytes) F08(sizeof_##type, size_##bytes)
EACH_TYPE(F08_SIZE, x)

#define SIZES(type, bytes)                                      \
    ALIAS(__mpi_sizeofs_MOD_mpi_sizeof_##type, size_##bytes);   \
    ALIAS(__mpi_sizeofs_MOD_mpi_sizeof_##type##v, size_##bytes);
SIZES(ch, 1) SIZES(l, 4) SIZES(i, 4) SIZES(r, 4) SIZES(d, 8) SIZES(cx, 8) SIZES(i1, 1) SIZES(i2, 2) SIZES(i8, 8)
SIZES(ch1, 1) SIZES(l4, 4) SIZES(i4, 4) SIZES(r4, 4) SIZES(r8, 8) SIZES(cx8, 8) SIZES(cx16, 16)

void pmpi_status_f2f08_(const void *from, void *to, MPI_Fint *ierror);
static void copy_status(const void *from, void *to, MPI_Fint *ierror) { pmpi_status_f2f08_(from, to, ierror); }
F08(status_f2f08, copy_status)
F08(status_f082f, copy_status)

/* The module defines assignment between statuses. */
static void assign_status(void *to, const void *from) { memmove(to, from, sizeof(MPI_Status)); }
F08(status_f08_assign_c, assign_status)
F08(status_c_assign_f08, assign_status)
