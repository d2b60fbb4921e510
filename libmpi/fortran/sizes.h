/* The bodies of MPI_Sizeof, where it has a procedure for each type. */
#pragma once

#include "fortran.h"

#define SIZE(bytes)                                                                   \
    static inline void size_##bytes(const void *x, MPI_Fint *size, MPI_Fint *ierror) { \
        (void)x;                                                                      \
        *size = bytes;                                                                \
        if (ierror) *ierror = MPI_SUCCESS;                                            \
    }
SIZE(1) SIZE(2) SIZE(4) SIZE(8) SIZE(16) SIZE(32)
#define EACH_TYPE(X, x)                                                                                     \
    X(character, 1) X(logical, 4) X(x##int8, 1) X(x##int16, 2) X(x##int32, 4) X(x##int64, 8) X(x##real32, 4) \
    X(x##real64, 8) X(x##real128, 16) X(x##complex32, 8) X(x##complex64, 16) X(x##complex128, 32)
