/* What Fortran's side of an ABI fixes beyond mpi.h: the variables whose addresses stand for
 * MPI_IN_PLACE and the other sentinels. The C files of libmpi/fortran serve any ABI that has a file like this. */
#pragma once

#include <mpi.h>

/* These are the common blocks of sentinels.inc and statuses.inc. */
#pragma GCC visibility push(default)
extern MPI_Fint covey_bottom_[1], covey_in_place_[1], covey_buffer_automatic_[1];
extern MPI_Fint covey_errcodes_ignore_[1], covey_unweighted_[1], covey_weights_empty_[1];
extern MPI_Fint covey_status_ignore_[MPI_F_STATUS_SIZE], covey_statuses_ignore_[MPI_F_STATUS_SIZE];
extern char covey_argv_null_[1], covey_argvs_null_[1];
#pragma GCC visibility pop

#define F_BOTTOM ((void *)covey_bottom_)
#define F_IN_PLACE ((void *)covey_in_place_)
#define F_BUFFER_AUTOMATIC ((void *)covey_buffer_automatic_)
#define F_ERRCODES_IGNORE ((void *)covey_errcodes_ignore_)
#define F_UNWEIGHTED ((void *)covey_unweighted_)
#define F_WEIGHTS_EMPTY ((void *)covey_weights_empty_)
#define F_STATUS_IGNORE ((void *)covey_status_ignore_)
#define F_STATUSES_IGNORE ((void *)covey_statuses_ignore_)
#define F08_STATUS_IGNORE F_STATUS_IGNORE
#define F08_STATUSES_IGNORE F_STATUSES_IGNORE
#define F_ARGV_NULL ((void *)covey_argv_null_)
#define F_ARGVS_NULL ((void *)covey_argvs_null_)

/* Whether an argument is one of these. Another ABI may have several for each. */
#define F_IS(name, p) ((p) == F_##name)

/* How much greater a predefined attribute key is in Fortran than in C. */
#define F_KEYVAL_OFFSET 0
