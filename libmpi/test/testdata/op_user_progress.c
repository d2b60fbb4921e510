/* A program's reduction runs on the thread of a blocking call, and in any loop of calls for a nonblocking one.
 * ranks: 2 3 */
#include <pthread.h>

#include "check.h"

static _Thread_local int identity, combined;
static MPI_Op op;

/* The second int of an operand is the identity of the thread that gave it. */
static void add_first(void *in, void *inout, int *count, MPI_Datatype *type) {
    int *a = in, *b = inout;
    CHECK(b[1] == identity);
    b[0] += a[0];
    combined = 1;
}

static MPI_Datatype pair;

static void *reduce_often(void *comm) {
    MPI_Comm_compare(*(MPI_Comm *)comm, MPI_COMM_WORLD, &identity); /* it differs between the two threads */
    for (int i = 0; i < 300; i++) {
        int mine[2] = {1, identity}, sum[2];
        MPI_Allreduce(mine, sum, 1, pair, op, *(MPI_Comm *)comm);
        CHECK(sum[0] == size);
    }
    return NULL;
}

static MPI_Win win;

/* None of these ever has to wait. */
static void talk_to_self(void) {
    int out = 0, in, count, index;
    MPI_Request request;
    MPI_Irecv(&in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Send(&out, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Waitsome(1, &request, &count, &index, MPI_STATUSES_IGNORE);
}

static void fetch_and_flush(void) {
    int value;
    MPI_Fetch_and_op(NULL, &value, MPI_INT, 0, 0, MPI_NO_OP, win);
    MPI_Win_flush(0, win);
}

/* Rank 0 makes only the given calls until it has combined something. */
static void reduce_beside(void (*calls)(void)) {
    int mine[2] = {1, identity}, sum[2];
    combined = 0;
    MPI_Request request;
    MPI_Ireduce(mine, sum, 1, pair, op, 0, MPI_COMM_WORLD, &request);
    while (rank == 0 && !combined) calls();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(rank != 0 || sum[0] == size);
}

int main(void) {
    int *cell;
    start_threads(MPI_THREAD_MULTIPLE);
    MPI_Op_create(add_first, 1, &op);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);

    MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, MPI_COMM_SELF, &cell, &win);
    MPI_Win_lock_all(0, win);
    reduce_beside(talk_to_self);
    reduce_beside(fetch_and_flush);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);

    MPI_Comm world = MPI_COMM_WORLD, copy;
    pthread_t other;
    MPI_Comm_dup(world, &copy);
    CHECK(pthread_create(&other, NULL, reduce_often, &copy) == 0);
    reduce_often(&world);
    CHECK(pthread_join(other, NULL) == 0);
    return finish();
}
