/* Bad arguments of collectives, and what a pending one keeps alive.
 * ranks: 3
 */
#include "check.h"

#define WORLD MPI_COMM_WORLD

static int a[6], b[6], ones[3] = {1, 1, 1}, places[3] = {0, 1, 2};

static void refusals(void) {
    int negative[3] = {1, -1, 1};
    MPI_Count huge[3] = {1LL << 62, 1LL << 62, 1LL << 62};
    MPI_Aint far[3] = {0, INTPTR_MAX / 2, 0};
    MPI_Count large_ones[3] = {1, 1, 1};
    MPI_Datatype types[3] = {MPI_INT, MPI_DATATYPE_NULL, MPI_INT};
    MPI_Request request;
    FAILS(MPI_Bcast(a, 1, MPI_INT, 3, WORLD), MPI_ERR_ROOT);
    FAILS(MPI_Bcast(a, 1, MPI_INT, MPI_ROOT, WORLD), MPI_ERR_ROOT);
    FAILS(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Gatherv(a, 1, MPI_INT, b, ones, places, MPI_INT, -1, WORLD), MPI_ERR_ROOT);
    FAILS(MPI_Ibarrier(WORLD, NULL), MPI_ERR_ARG);
    FAILS(MPI_Barrier_init(WORLD, (MPI_Info)WORLD, &request), MPI_ERR_INFO);
    FAILS(MPI_Allreduce(a, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
#ifndef OPEN_MPI /* whose ABI accepts these */
    FAILS(MPI_Allreduce(a, a, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Allreduce(a, a + 1, 2, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Exscan(a, a, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Alltoallv(a, ones, places, MPI_INT, a, ones, places, MPI_INT, WORLD), MPI_ERR_BUFFER);
#endif
    FAILS(MPI_Scan(a, b, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP);
    FAILS(MPI_Allgather(a, 2, MPI_INT, b, 1, MPI_INT, WORLD), MPI_ERR_TRUNCATE);
    FAILS(MPI_Allgatherv(a, 1, MPI_INT, b, negative, places, MPI_INT, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Allgatherv(a, 1, MPI_INT, b, ones, NULL, MPI_INT, WORLD), MPI_ERR_ARG);
    if (sizeof(MPI_Aint) == 8) FAILS(MPI_Allgatherv_c(a, 1, MPI_INT, b, large_ones, far, MPI_INT, WORLD), MPI_ERR_ARG);
    FAILS(MPI_Alltoallw(a, ones, places, types, b, ones, places, types, WORLD), MPI_ERR_TYPE);
    FAILS(MPI_Reduce_scatter(a, b, negative, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Reduce_scatter_c(a, b, huge, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Reduce_scatter_block_c(a, b, huge[0], MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Neighbor_alltoall(a, 1, MPI_INT, b, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
}

static void between_groups(void) {
    MPI_Comm half, inter;
    MPI_Comm_split(WORLD, rank > 0, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank == 0, 0, &inter);
    FAILS(MPI_Scan(a, b, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
    FAILS(MPI_Allreduce(MPI_IN_PLACE, b, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
    FAILS(MPI_Bcast(a, 1, MPI_INT, 2, inter), MPI_ERR_ROOT);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

/* One rank's wrong count fails the ranks that need its data, and the next call works. */
static void disagreement(void) {
    FAILS(MPI_Scatter(a, rank ? 2 : 1, MPI_INT, b, 2, MPI_INT, 0, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Bcast(a, rank ? 1 : 2, MPI_INT, 0, WORLD), rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    EQUAL(MPI_Allreduce(&rank, b, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    EQUAL(b[0], 3);
}

/* The communicator, the datatype and the arrays are gone before the other ranks have started. */
static void outliving(void) {
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Request requests[2];
    int counts[3] = {1, 1, 1}, displacements[3] = {2, 1, 0};
    MPI_Comm_dup(WORLD, &comm);
    MPI_Type_vector(1, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Iallgatherv(&rank, 1, MPI_INT, a, counts, displacements, type, comm, &requests[0]);
    MPI_Allgatherv_init(&rank, 1, MPI_INT, b, counts, displacements, type, comm, MPI_INFO_NULL, &requests[1]);
    memset(counts, -1, sizeof counts);
    memset(displacements, -1, sizeof displacements);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    if (rank == 0) FAILS(MPI_Cancel(&requests[0]), MPI_ERR_REQUEST);
    if (rank < 2) MPI_Send(NULL, 0, MPI_INT, rank + 1, 0, WORLD);
    for (int round = 0; round < 3; round++) {
        memset(b, -1, sizeof b);
        MPI_Start(&requests[1]);
        EQUAL(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
        for (int i = 0; i < 3; i++) CHECK(a[i] == 2 - i && b[i] == 2 - i);
    }
    MPI_Request_free(&requests[1]);
}

/* The standard forbids this, but mpi4py does it. */
static void mixed_order(void) {
    int sum = 0;
    MPI_Request request;
    if (rank == 0) MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    EQUAL(MPI_Barrier(WORLD), MPI_SUCCESS);
    if (rank != 0) MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EQUAL(sum, size * (size - 1) / 2);
}

int main(void) {
    start();
    return_errors();
    refusals();
    between_groups();
    disagreement();
    outliving();
    mixed_order();
    return finish();
}
