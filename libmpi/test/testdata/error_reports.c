/* Each error code has a string of its own, and a call that completes several requests sets MPI_ERROR.
 * ranks: 1 */
#include "check.h"

static void strings_differ(void) {
    static char strings[128][MPI_MAX_ERROR_STRING];
    int n = 0, length;
    for (int code = MPI_SUCCESS; code <= MPI_ERR_ABI; code++) MPI_Error_string(code, strings[n++], &length);
    for (int code = MPI_T_ERR_CANNOT_INIT; code <= MPI_T_ERR_PVAR_NO_ATOMIC; code++) MPI_Error_string(code, strings[n++], &length);
    MPI_Error_string(MPI_ERR_LASTCODE, strings[n++], &length);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < i; j++) CHECK(strings[i][0] && strcmp(strings[i], strings[j]));
}

static void success_is_in_the_status(int call) {
    MPI_Request request;
    MPI_Status status = {.MPI_ERROR = 77};
    int done = 0, index;
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
    while (request != MPI_REQUEST_NULL) {
        if (call == 0) MPI_Waitall(1, &request, &status);
        if (call == 1) MPI_Testall(1, &request, &done, &status);
        if (call == 2) MPI_Waitsome(1, &request, &done, &index, &status);
        if (call == 3) MPI_Testsome(1, &request, &done, &index, &status);
    }
    EQUAL(status.MPI_ERROR, MPI_SUCCESS);
}

int main(void) {
    start();
    strings_differ();
    for (int call = 0; call < 4; call++) success_is_in_the_status(call);
    return finish();
}
