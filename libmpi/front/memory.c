/* MPI_Alloc_mem and MPI_Free_mem, which some programs call for each message. The front keeps the set of blocks,
 * and leaves hints, errors and tools to the core. */
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

#include "front.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *blocks; /* a tree of tsearch, which that lock guards */

static int compare(const void *a, const void *b) { return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b); }

int covey_Alloc_mem(MPI_Aint size, MPI_Info info, void *baseptr) {
    void *block = NULL;
    if (covey_runs_unobserved() && size > 0 && info == MPI_INFO_NULL && !covey_bad_pointer(baseptr)) block = malloc((size_t)size);
    if (!block) {
        covey_word frame[] = {size, COVEY_POINTER(info), COVEY_POINTER(covey_bad_pointer(baseptr) ? baseptr : &block)};
        int code = covey_call(COVEY_Alloc_mem, frame);
        if (!block) return code;
    }
    pthread_mutex_lock(&lock);
    bool recorded = tsearch(block, &blocks, compare);
    pthread_mutex_unlock(&lock);
    if (!recorded) {
        free(block);
        return covey_Alloc_mem(INTPTR_MAX, info, baseptr); /* which raises MPI_ERR_NO_MEM */
    }
    *(void **)baseptr = block;
    return MPI_SUCCESS;
}

/* The core is given null in the place of a block that has been freed here, and so refuses any other address. */
int covey_Free_mem(void *base) {
    pthread_mutex_lock(&lock);
    bool known = tdelete(base, &blocks, compare);
    pthread_mutex_unlock(&lock);
    if (known) free(base);
    if (known && covey_runs_unobserved()) return MPI_SUCCESS;
    covey_word frame[2] = {known ? 0 : COVEY_POINTER(base)};
    return covey_call(COVEY_Free_mem, frame);
}
