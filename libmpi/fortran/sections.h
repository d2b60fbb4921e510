/* mpi_f08 passes buffers by descriptor, so they may be array sections with gaps. A call treats one
 * as if its elements were packed. */
#pragma once

#include <stddef.h>

#include "fortran.h"

/* gfortran's descriptor since version 8, for a procedure without BIND(C). */
struct array {
    char *base;
    size_t offset;
    struct {
        size_t size;
        int version;
        signed char rank, type;
        short attribute;
    } element;
    ptrdiff_t span; /* the bytes in a stride of 1 */
    struct {
        ptrdiff_t stride, lower, upper;
    } dimensions[];
};

enum { MOST_DIMENSIONS = 15, MOST_BUFFERS = 3, MOST_ARGUMENTS = 16 };

/* Some values of element.type. CLASS(*) and TYPE(C_PTR) are both void. */
enum { TYPE_DERIVED = 5, TYPE_CHARACTER = 6, TYPE_VOID = 10 };

bool contiguous(const struct array *array);

/* The elements of an array that has some. Dimension 0 is the bytes of one element. */
struct section {
    char *base;
    int rank;
    size_t bytes;
    struct {
        ptrdiff_t count, step;
    } dimensions[MOST_DIMENSIONS + 1];
};

enum role { AS_choice, AS_whole, AS_first, AS_kept, AS_attached }; /* see libmpi/gen/fortran.go */

/* What a procedure does with its buffers. Numbers are places among its arguments. */
struct shape {
    const char *name;
    struct buffer {
        signed char place;
        const char *name; /* null after the last */
        enum role role;
        bool written;
    } buffers[MOST_BUFFERS];
    enum purpose on; /* the kind of object that hears of errors; FOR_User if there is none */
    signed char object, ierror, request; /* a request is never first, so 0 means none */
    bool large;
    bool outlasts; /* it uses its buffers after it returns, even if it has no request */
};

/* Raises an error that the core cannot see, and returns its code. */
int raise_error(enum purpose on, const MPI_Fint *object, int class, const char *message);

void call_with_sections(const struct shape *shape, procedure *target, int count, void *const *arguments);

/* copies.c */

struct copy;
/* Adds a packed copy of a section to a call's list, and returns the address of its data. */
void *add_copy(struct copy **copies, const struct section *section, bool written);
/* Fills a list's copies again at a start, writes back what has changed at a completion, and frees them at the end. */
void update_copies(void *copies, enum covey_request_event event);
