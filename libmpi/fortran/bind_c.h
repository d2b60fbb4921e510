/* For a procedure without BIND(C), gfortran copies an array of components or substrings, and frees
 * the copy when the call returns. So a procedure of mpi_f08 that keeps a buffer's address has a
 * BIND(C) entry. That converts the descriptors, and calls the name that a profiler replaces. */
#pragma once

#include "sections.h"

/* The standard's CFI_cdesc_t, as gfortran lays it out. */
struct c_array {
    char *base;
    size_t element_size;
    int version;
    signed char rank, attribute;
    short type;
    struct {
        ptrdiff_t lower, count, step;
    } dimensions[];
};

/* The low byte of a C descriptor's type. The numbers below these mean the same in both descriptors. */
enum { C_CHARACTER = 5, C_STRUCT, C_POINTER, C_OTHER = 0xff };

/* Whether an array surely has no gaps, so that its address is all that a call needs. */
static inline bool packed(const struct c_array *a) {
    ptrdiff_t bytes = a->element_size;
    for (int d = 0; d < a->rank; d++) {
        if (a->dimensions[d].step != bytes) return false;
        bytes *= a->dimensions[d].count;
    }
    return (a->type & 0xff) != C_OTHER;
}

/* A struct array of any rank. */
union any_array {
    struct array array;
    char room[sizeof(struct array) + MOST_DIMENSIONS * sizeof((struct array *)0)->dimensions[0]];
};

/* Returns false for a CLASS(*) variable whose layout cannot be known. The datatype is the one that
 * the call gives for the buffer, or null. */
bool convert_array(struct array *to, const struct c_array *from, enum role role, const MPI_Fint *datatype);
void refuse_polymorphic(const char *procedure, const char *buffer, enum purpose on, const MPI_Fint *object, MPI_Fint *ierror);
