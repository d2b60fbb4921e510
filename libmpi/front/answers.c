/* Programs ask for a rank, a size or an extent in their inner loops. The core lists those of its communicators
 * and named types here, which is quicker still than a direct call. */
#include <stdatomic.h>

#include "front.h"

/* These are as in capi/answers.go. An entry has a handle above a value, and is found by the handle's low bits. */
enum question { COMM_RANK, COMM_SIZE, TYPE_SIZE, EXTENT, TRUE_EXTENT, QUESTIONS };
enum { ENTRIES = 512 };
static atomic_uint_least64_t answers[QUESTIONS][ENTRIES];

void *covey_answers(void) { return answers; }

/* Returns -1 unless the core has listed the answer. */
static inline int64_t look_up(enum question question, const void *handle) {
    uint64_t entry = atomic_load_explicit(&answers[question][(uintptr_t)handle % ENTRIES], memory_order_relaxed);
    return handle && entry >> 32 == (uintptr_t)handle ? (int64_t)(uint32_t)entry : -1;
}

bool covey_runs_unobserved(void) { return look_up(COMM_SIZE, MPI_COMM_WORLD) > 0; }

__attribute__((noinline)) static int ask(enum covey_function function, const void *handle, void *first, void *second) {
    struct covey_direct call;
    call.args[0] = COVEY_POINTER(handle);
    call.args[1] = COVEY_POINTER(first);
    call.args[2] = COVEY_POINTER(second);
    return covey_call_direct(function, &call, true);
}

static inline int answer(enum covey_function function, enum question question, const void *handle, int *result) {
    int64_t value = look_up(question, handle);
    if (value < 0 || covey_bad_pointer(result)) return ask(function, handle, result, 0);
    *result = (int)value;
    return MPI_SUCCESS;
}

/* The lower bound of a named type is 0. */
static inline int answer_span(enum covey_function function, enum question question, const void *handle, MPI_Aint *lower, MPI_Aint *extent) {
    int64_t value = look_up(question, handle);
    if (value < 0 || covey_bad_pointer(lower) || covey_bad_pointer(extent)) return ask(function, handle, lower, extent);
    *lower = 0;
    *extent = (MPI_Aint)value;
    return MPI_SUCCESS;
}

int covey_Comm_rank(MPI_Comm comm, int *rank) { return answer(COVEY_Comm_rank, COMM_RANK, comm, rank); }

int covey_Comm_size(MPI_Comm comm, int *size) { return answer(COVEY_Comm_size, COMM_SIZE, comm, size); }

int covey_Type_size(MPI_Datatype datatype, int *size) { return answer(COVEY_Type_size, TYPE_SIZE, datatype, size); }

int covey_Type_get_extent(MPI_Datatype datatype, MPI_Aint *lb, MPI_Aint *extent) {
    return answer_span(COVEY_Type_get_extent, EXTENT, datatype, lb, extent);
}

int covey_Type_get_true_extent(MPI_Datatype datatype, MPI_Aint *true_lb, MPI_Aint *true_extent) {
    return answer_span(COVEY_Type_get_true_extent, TRUE_EXTENT, datatype, true_lb, true_extent);
}
