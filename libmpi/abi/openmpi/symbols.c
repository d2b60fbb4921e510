/* The symbols that only Open MPI's library has. */
#include "foreign.h"

#define DEFINE(symbol, size, value) COVEY_EXPORT intptr_t symbol[size / sizeof(intptr_t)] = {value};
EACH_OBJECT(DEFINE)

/* Of those with one value the last counts. Those with none go to the first entry, which is never read. */
#pragma GCC diagnostic ignored "-Woverride-init"
#define LIST(symbol, size, value) [value] = symbol,
const void *const covey_objects[] = {EACH_OBJECT(LIST)};

struct span covey_spans[2];

__attribute__((constructor)) static void find_objects(void) {
#define ADDRESS(symbol, size, value) symbol,
    static const void *const all[] = {EACH_OBJECT(ADDRESS)};
    extern HIDDEN char __ehdr_start[], _end[];
    uintptr_t low[2] = {UINTPTR_MAX, UINTPTR_MAX}, high[2] = {0};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        uintptr_t object = (uintptr_t)all[i];
        bool ours = (uintptr_t)__ehdr_start < object && object < (uintptr_t)_end;
        if (object < low[ours]) low[ours] = object;
        if (object > high[ours]) high[ours] = object;
    }
    for (int i = 0; i < 2; i++) covey_spans[i] = (struct span){low[i], high[i] ? high[i] - low[i] + 1 : 0};
}

static int copy_nothing(intptr_t object, int keyval, void *extra, void *value, void **copy, int *flag) {
    (void)object, (void)keyval, (void)extra, (void)value, (void)copy;
    *flag = 0;
    return MPI_SUCCESS;
}

static int delete_nothing(void) { return MPI_SUCCESS; }

#define ATTRIBUTE_FUNCTIONS(prefix)              \
    ALIAS(prefix##NULL_COPY_FN, copy_nothing)    \
    ALIAS(prefix##NULL_DELETE_FN, delete_nothing) \
    ALIAS(prefix##DUP_FN, copy_value)

ATTRIBUTE_FUNCTIONS(OMPI_C_MPI_)
ATTRIBUTE_FUNCTIONS(OMPI_C_MPI_COMM_)
ATTRIBUTE_FUNCTIONS(OMPI_C_MPI_TYPE_)
ATTRIBUTE_FUNCTIONS(OMPI_C_MPI_WIN_)

COVEY_EXPORT int MPIX_Query_rocm_support(void) { return 0; }

/* With --abi, an RPATH may still lead to Open MPI 4's own libmpi_cxx, which loads only if these exist. */
COVEY_EXPORT intptr_t ompi_errcode_intern_lastused, ompi_errcodes_intern[15], ompi_registered_datareps[8];
