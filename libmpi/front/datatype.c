/* Programs ask for the size of a named type in their inner loops, and it never changes. So the
 * front remembers the core's answers, which is quicker still than a direct call. */
#include <stdatomic.h>

#include "front.h"

static atomic_int sizes[256]; /* by a handle's distance from MPI_DATATYPE_NULL; 0 until known */

int covey_Type_size(MPI_Datatype datatype, int *size) {
    uintptr_t index = (uintptr_t)datatype - (uintptr_t)MPI_DATATYPE_NULL;
    bool named = index < sizeof sizes / sizeof *sizes;
    int known = named && size ? sizes[index] : 0;
    if (known) {
        *size = known;
        return MPI_SUCCESS;
    }
    struct covey_direct call = {.args = {COVEY_POINTER(datatype), COVEY_POINTER(size)}};
    int code = covey_call_direct(COVEY_Type_size, &call, true);
    if (named && code == MPI_SUCCESS) sizes[index] = *size;
    return code;
}
