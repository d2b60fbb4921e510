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

static void copy_status(const void *from, void *to, MPI_Fint *ierror) {
    memmove(to, from, MPI_F_STATUS_SIZE * sizeof(MPI_Fint));
    if (ierror) *ierror = MPI_SUCCESS;
}

EXPORT void pmpi_status_f2f08_(const void *f_status, void *f08_status, MPI_Fint *ierror) { copy_status(f_status, f08_status, ierror); }
NAMES(mpi_status_f2f08);

EXPORT void pmpi_status_f082f_(const void *f08_status, void *f_status, MPI_Fint *ierror) { copy_status(f08_status, f_status, ierror); }
NAMES(mpi_status_f082f);
