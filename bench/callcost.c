/* Nanoseconds for calls that do almost nothing, so that the cost of an ABI's translation shows as
 * the difference from the standard ABI. Compile it with each mpicc, and run it on one rank. */
#include <mpi.h>
#include <stdio.h>

enum { CALLS = 20000, ROUNDS = 30 };

/* Prints the best round's time for each of the calls in the statements. */
#define MEASURE(name, calls, ...)                                   \
    do {                                                            \
        double best = 1e9;                                          \
        for (int round = 0; round < ROUNDS; round++) {              \
            double start = MPI_Wtime();                             \
            for (int i = 0; i < CALLS; i++) { __VA_ARGS__; }        \
            double seconds = MPI_Wtime() - start;                   \
            if (seconds < best) best = seconds;                     \
        }                                                           \
        printf("%s %.1f\n", name, best * 1e9 / CALLS / (calls));    \
    } while (0)

int main(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    double x = 1, y;
    int n;
    MPI_Init(NULL, NULL);
    MPI_Comm world = MPI_COMM_WORLD;
    MEASURE("comm_rank", 1, MPI_Comm_rank(world, &n));
    MEASURE("type_size", 1, MPI_Type_size(MPI_DOUBLE, &n));
    MEASURE("send_to_nobody", 1, MPI_Send(&x, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, world));
    MEASURE("recv_from_nobody", 1, MPI_Recv(&y, 1, MPI_DOUBLE, MPI_PROC_NULL, MPI_ANY_TAG, world, statuses));
    MEASURE("allreduce", 1, MPI_Allreduce(&x, &y, 1, MPI_DOUBLE, MPI_SUM, world));
    MEASURE("irecv+isend+waitall", 3, MPI_Irecv(&y, 1, MPI_DOUBLE, 0, 0, world, &requests[0]);
            MPI_Isend(&x, 1, MPI_DOUBLE, 0, 0, world, &requests[1]); MPI_Waitall(2, requests, statuses));
    MPI_Datatype type, members[] = {MPI_INT, MPI_DOUBLE, MPI_CHAR};
    MPI_Aint offsets[] = {0, 8, 20};
    int lengths[] = {1, 1, 3, 2}, places[] = {0, 3, 7, 12}, sizes[] = {16, 16, 16}, parts[] = {8, 8, 2}, starts[] = {1, 1, 1};
#define MEASURE_TYPE(name, make) MEASURE(name "+commit+free", 1, make; MPI_Type_commit(&type); MPI_Type_free(&type))
    MEASURE_TYPE("contiguous", MPI_Type_contiguous(5, MPI_DOUBLE, &type));
    MEASURE_TYPE("vector", MPI_Type_vector(16, 2, 8, MPI_DOUBLE, &type));
    MEASURE_TYPE("new_vector", MPI_Type_vector(2 + i, 2, 8, MPI_DOUBLE, &type));
    MEASURE_TYPE("subarray", MPI_Type_create_subarray(3, sizes, parts, starts, MPI_ORDER_C, MPI_DOUBLE, &type));
    MEASURE_TYPE("struct", MPI_Type_create_struct(3, lengths, offsets, members, &type));
    MEASURE_TYPE("indexed", MPI_Type_indexed(4, lengths, places, MPI_DOUBLE, &type));
    return MPI_Finalize();
}
