/* What programs built for Open MPI expect beyond the standard. It runs on 2 ranks of one host. */
#include "check.h"

#define WORLD MPI_COMM_WORLD

static void its_own_types_of_split_give_every_rank_a_communicator(void) {
    for (int type = OMPI_COMM_TYPE_HWTHREAD; type <= OMPI_COMM_TYPE_CLUSTER; type++) {
        MPI_Comm part;
        int members, place;
        EQUAL(MPI_Comm_split_type(WORLD, type, -rank, MPI_INFO_NULL, &part), MPI_SUCCESS);
        EQUAL(MPI_Comm_size(part, &members), MPI_SUCCESS);
        MPI_Comm_rank(part, &place);
        CHECK(members == 2 ? place == 1 - rank : type < OMPI_COMM_TYPE_BOARD);
        MPI_Comm_free(&part);
    }
}

static void collective_buffers_may_be_aliased(void) {
    int a[2] = {rank + 1, rank + 1}, ones[2] = {1, 1}, places[2] = {0, 1};
    MPI_Request request;
    EQUAL(MPI_Allgather(&a[rank], 1, MPI_INT, a, 1, MPI_INT, WORLD), MPI_SUCCESS);
    CHECK(a[0] == 1 && a[1] == 2);
    a[0] = rank + 5; /* which on rank 1 is not its own block */
    EQUAL(MPI_Allgatherv(a, 1, MPI_INT, a, ones, places, MPI_INT, WORLD), MPI_SUCCESS);
    CHECK(a[0] == 5 && a[1] == 6);
    EQUAL(MPI_Alltoallv(a, ones, places, MPI_INT, a, ones, places, MPI_INT, WORLD), MPI_SUCCESS);
    CHECK(a[0] == 5 + rank && a[1] == 5 + rank);
    EQUAL(MPI_Iallreduce(a, a, 1, MPI_INT, MPI_SUM, WORLD, &request), MPI_SUCCESS);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EQUAL(a[0], 11);
    EQUAL(MPI_Scatter(a, 1, MPI_INT, a, 1, MPI_INT, 1, WORLD), MPI_SUCCESS);
    EQUAL(a[0], rank ? 6 : 11);
    EQUAL(MPI_Exscan(a, a, 1, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    EQUAL(a[0], 11);
    FAILS(MPI_Allreduce(a, a, 2, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
}

int main(int argc, char **argv) {
    start();
    return_errors();
    if (argc > 1 && !strcmp(argv[1], "checked")) {
        FAILS(MPI_Allreduce(&argc, &argc, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
        return finish();
    }
    its_own_types_of_split_give_every_rank_a_communicator();
    collective_buffers_may_be_aliased();
    int bytes;
    MPI_Type_size(MPI_2DOUBLE_COMPLEX, &bytes);
    EQUAL(bytes, 32);
    return finish();
}
