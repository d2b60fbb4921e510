/* The procedures that C has no need of. */
#include <string.h>

#include "sections.h"

#define NAMES(name)                     \
    ALIAS(name##_, p##name##_);         \
    ALIAS(name##_f08_, p##name##_);     \
    ALIAS(p##name##_f08_, p##name##_)

/* The compiler must assume that it changes the buffer. */
EXPORT void pmpi_f_sync_reg_(void *buf) { (void)buf; }
NAMES(mpi_f_sync_reg);
ALIAS(mpi_f_sync_reg_f08ts_, pmpi_f_sync_reg_);
ALIAS(pmpi_f_sync_reg_f08ts_, pmpi_f_sync_reg_);

/* The entry for BIND(C), as in bind_c.h. */
EXPORT void covey_mpi_f_sync_reg_f08ts(void *buf) { (void)buf; }

EXPORT void mpi_sizeof_f08ts_(const struct array *x, MPI_Fint *size, MPI_Fint *ierror) {
    *size = (MPI_Fint)x->element.size;
    if (ierror) *ierror = MPI_SUCCESS;
}

/* mpif.h's MPI_SIZEOF has a procedure for each type and rank. Open MPI's has these names too. */
#include "sizes.h"

#define OF_RANK(type, rank, bytes) ALIAS(mpi_sizeof_##type##_##rank##_, size_##bytes);
#define SIZES(t, n)                                                                                                 \
    OF_RANK(t, scalar, n) OF_RANK(t, r1, n) OF_RANK(t, r2, n) OF_RANK(t, r3, n) OF_RANK(t, r4, n) OF_RANK(t, r5, n) \
    OF_RANK(t, r6, n) OF_RANK(t, r7, n) OF_RANK(t, r8, n) OF_RANK(t, r9, n) OF_RANK(t, r10, n) OF_RANK(t, r11, n)   \
    OF_RANK(t, r12, n) OF_RANK(t, r13, n) OF_RANK(t, r14, n) OF_RANK(t, r15, n)
EACH_TYPE(SIZES, )

static void copy_status(const void *from, void *to, MPI_Fint *ierror) {
    memmove(to, from, MPI_F_STATUS_SIZE * sizeof(MPI_Fint));
    if (ierror) *ierror = MPI_SUCCESS;
}

EXPORT void pmpi_status_f2f08_(const void *f_status, void *f08_status, MPI_Fint *ierror) { copy_status(f_status, f08_status, ierror); }
NAMES(mpi_status_f2f08);

EXPORT void pmpi_status_f082f_(const void *f08_status, void *f_status, MPI_Fint *ierror) { copy_status(f08_status, f_status, ierror); }
NAMES(mpi_status_f082f);
