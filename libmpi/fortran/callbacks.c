/* C callbacks that call Fortran's: reductions, error handlers, generalized requests and data
 * representations. */
#include <pthread.h>
#include <search.h>
#include <string.h>

#include "fortran.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

#if defined MPI_ABI_VERSION && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__

/* These callbacks take everything by address, and a C handle starts with Fortran's. */
procedure *adapt(procedure *target, enum purpose purpose) {
    (void)purpose;
    return target;
}

#else

/* Defines an adapter that converts the handle at which one argument points. */
#define ADAPTER(purpose, Kind, index)                                \
    static int adapt_##purpose(uintptr_t target, intptr_t *args) {   \
        MPI_Fint handle = C2F(Kind, *(MPI_##Kind *)args[index]);     \
        args[index] = (intptr_t)&handle;                             \
        return covey_call_back(target, args);                        \
    }

ADAPTER(User, Datatype, 3)
ADAPTER(Comm, Comm, 0)
ADAPTER(Win, Win, 0)
ADAPTER(File, File, 0)
ADAPTER(Session, Session, 0)

procedure *adapt(procedure *target, enum purpose purpose) {
    static covey_adapter *const adapters[] = {adapt_User, adapt_Comm, adapt_Win, adapt_File, adapt_Session};
    return (procedure *)covey_adapt((uintptr_t)target, adapters[purpose]);
}

#endif

static int compare_callbacks(const void *a, const void *b) { return memcmp(a, b, sizeof(struct callbacks)); }

struct callbacks *keep(struct callbacks callbacks) {
    static void *kept;
    struct callbacks *fresh = allocate(1, sizeof *fresh);
    *fresh = callbacks;
    pthread_mutex_lock(&lock);
    struct callbacks **found = tsearch(fresh, &kept, compare_callbacks), *shared = found ? *found : fresh;
    pthread_mutex_unlock(&lock);
    if (shared != fresh) free(fresh);
    return shared;
}

/* As in other MPIs, the procedures of a generalized request get the program's own variable. */
struct generalized {
    procedure *query, *end, *cancel;
    MPI_Aint *extra_state;
};

static int tell(procedure *target, MPI_Aint *extra_state, void *argument) {
    MPI_Fint code = MPI_SUCCESS;
    ((void (*)(MPI_Aint *, void *, MPI_Fint *))target)(extra_state, argument, &code);
    return code;
}

static int query_request(void *state, MPI_Status *status) {
    struct generalized *g = state;
    return tell(g->query, g->extra_state, status);
}

static int cancel_request(void *state, int complete) {
    struct generalized *g = state;
    return tell(g->cancel, g->extra_state, &(MPI_Fint){complete != 0});
}

static int end_request(void *state) {
    OWNED struct generalized *g = state;
    MPI_Fint code = MPI_SUCCESS;
    ((void (*)(MPI_Aint *, MPI_Fint *))g->end)(g->extra_state, &code);
    return code;
}

int fortran_Grequest_start(CALL(Grequest_start), procedure *query, procedure *end, procedure *cancel, MPI_Aint *extra_state, MPI_Request *request) {
    struct generalized *g = allocate(1, sizeof *g);
    *g = (struct generalized){query, end, cancel, extra_state};
    int code = call(query_request, end_request, cancel_request, g, request);
    if (code != MPI_SUCCESS) free(g);
    return code;
}

enum { READ, WRITE, EXTENT };

static int convert(int way, void *userbuf, MPI_Datatype datatype, void *count, void *filebuf, MPI_Offset position, void *state) {
    struct callbacks c = *(struct callbacks *)state;
    MPI_Fint type = C2F(Datatype, datatype), code = MPI_SUCCESS;
    ((void (*)(void *, MPI_Fint *, void *, void *, MPI_Offset *, MPI_Aint *, MPI_Fint *))c.procedures[way])(
        userbuf, &type, count, filebuf, &position, &c.extra_state, &code);
    return code;
}

static int file_extent(MPI_Datatype datatype, MPI_Aint *extent, void *state) {
    struct callbacks c = *(struct callbacks *)state;
    MPI_Fint type = C2F(Datatype, datatype), code = MPI_SUCCESS;
    ((void (*)(MPI_Fint *, MPI_Aint *, MPI_Aint *, MPI_Fint *))c.procedures[EXTENT])(&type, extent, &c.extra_state, &code);
    return code;
}

/* Only its address matters. */
EXPORT void mpi_conversion_fn_null_(void) {}
EXPORT void mpi_conversion_fn_null_c_(void) {}

static bool converts(procedure *p) { return p != mpi_conversion_fn_null_ && p != mpi_conversion_fn_null_c_; }

#define DATAREP(suffix, Count)                                                                                                   \
    static int read##suffix##_data(void *user, MPI_Datatype type, Count count, void *file, MPI_Offset position, void *state) {  \
        return convert(READ, user, type, &count, file, position, state);                                                         \
    }                                                                                                                            \
    static int write##suffix##_data(void *user, MPI_Datatype type, Count count, void *file, MPI_Offset position, void *state) { \
        return convert(WRITE, user, type, &count, file, position, state);                                                        \
    }                                                                                                                            \
    int fortran_Register_datarep##suffix(CALL(Register_datarep##suffix), const char *name, procedure *read, procedure *write,    \
                                         procedure *extent, MPI_Aint extra_state) {                                              \
        return call(name, converts(read) ? read##suffix##_data : NULL, converts(write) ? write##suffix##_data : NULL,            \
                    file_extent, keep((struct callbacks){{read, write, extent}, extra_state}));                                  \
    }

DATAREP(, int)
DATAREP(_c, MPI_Count)
