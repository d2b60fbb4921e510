#include <malloc.h>
#include <mpi.h>

void make_key_(int *key) { MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, NULL); }

long long heap_in_use_(void) { return mallinfo2().uordblks; }
