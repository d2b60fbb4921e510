#include "bind_c.h"

#include <stdio.h>

static signed char gfortran_type(int c_type) {
    switch (c_type) {
    case C_CHARACTER: return TYPE_CHARACTER;
    case C_STRUCT: case C_POINTER: case C_OTHER: return TYPE_DERIVED;
    }
    return c_type;
}

/* For a CLASS(*) variable gfortran gives the size of its own record of the variable, and not that of
 * an element. The record has the address or the descriptor, and two more words. If the variable came
 * through a TYPE(*) argument, its elements pass for pointers. */
static bool hides_element_size(const struct c_array *a) {
    if ((a->type & 0xff) == C_POINTER) return a->rank > 0 && a->dimensions[0].step != sizeof(void *);
    if ((a->type & 0xff) != C_OTHER) return false;
    size_t data = a->element_size - 2 * sizeof(void *);
    if (data == sizeof(union any_array)) return a->rank > 0; /* assumed rank */
    return data == (a->rank > 0 ? sizeof(struct array) + a->rank * sizeof a->dimensions[0] : sizeof(void *));
}

/* Returns the size of a CLASS(*) element, or 0. A step that is longer than the datatype may be a
 * gap or a larger element. Of a scalar, even the address is the record's. */
static ptrdiff_t infer_element_size(const struct c_array *a, enum role role, const MPI_Fint *datatype) {
    if (a->rank == 0) return 0;
    ptrdiff_t step = labs(a->dimensions[0].step);
    if (role == AS_first) return step;
    if (!datatype) return 0;
    if (F2C(Datatype, *datatype) == MPI_DATATYPE_NULL) return step; /* the call ignores the buffer, or fails */
    MPI_Count lower, extent = 0;
    PMPI_Type_get_extent_c(F2C(Datatype, *datatype), &lower, &extent);
    return extent == step ? step : 0;
}

bool convert_array(struct array *to, const struct c_array *from, enum role role, const MPI_Fint *datatype) {
    ptrdiff_t size = from->element_size;
    if (hides_element_size(from)) {
        size = infer_element_size(from, role, datatype);
        if (size == 0) return false;
    }
    *to = (struct array){from->base, 0, {size, 0, from->rank, gfortran_type(from->type & 0xff), 0}, size ? size : 1};
    for (int d = 0; d < from->rank; d++)
        if (from->dimensions[d].step != to->span && from->dimensions[d].step % to->span != 0) to->span = 1;
    for (int d = 0; d < from->rank; d++) {
        ptrdiff_t step = from->dimensions[d].step;
        to->dimensions[d].stride = step == to->span ? 1 : step / to->span;
        to->dimensions[d].lower = 1;
        to->dimensions[d].upper = from->dimensions[d].count;
        to->offset -= to->dimensions[d].stride;
    }
    return true;
}

void refuse_polymorphic(const char *procedure, const char *buffer, enum purpose on, const MPI_Fint *object, MPI_Fint *ierror) {
    char message[MPI_MAX_ERROR_STRING];
    snprintf(message, sizeof message, "%s: %s is CLASS(*), and gfortran does not say where its elements lie; make the call inside SELECT TYPE",
             procedure, buffer);
    int code = raise_error(on, object, MPI_ERR_BUFFER, message);
    if (ierror) *ierror = code;
}
