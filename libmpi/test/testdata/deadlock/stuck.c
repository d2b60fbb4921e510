/* stuck CASE [right]: each case deadlocks, unless it is told to be right. A comment with @ names a line. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define NONE MPI_STATUS_IGNORE

static int rank, size, word, block[1 << 18];
static bool right;

static void give(int peer, int tag, MPI_Comm comm) {
    MPI_Send(&word, 1, MPI_INT, peer, tag, comm); // @give
}

static void take(int peer, int tag, MPI_Comm comm) {
    MPI_Recv(&word, 1, MPI_INT, peer, tag, comm, NONE); // @take
}

static void ring(void) {
    if (right && rank == 0) give(1, 7, WORLD);
    take((rank + size - 1) % size, 7, WORLD);
    if (rank != 0) give((rank + 1) % size, 7, WORLD);
}

static void sends(void) {
    if (right && rank == 1) MPI_Recv(block, 1 << 18, MPI_INT, 0, 3, WORLD, NONE);
    MPI_Send(block, 1 << 18, MPI_INT, 1 - rank, 3, WORLD); // @sends
    if (rank == 0) MPI_Recv(block, 1 << 18, MPI_INT, 1, 3, WORLD, NONE);
}

/* Only --check finds this one. */
static void eager(void) {
    if (right && rank == 1) take(0, 3, WORLD);
    give(1 - rank, 3, WORLD);
    if (!right || rank == 0) take(1 - rank, 3, WORLD);
}

/* Only a low limit on unreceived messages stops this one. */
static void flood(void) {
    for (int i = 0; right && rank == 1 && i < 40000; i++) take(0, 3, WORLD);
    for (int i = 0; i < 40000; i++) give(1 - rank, 3, WORLD);
    for (int i = 0; (!right || rank == 0) && i < 40000; i++) take(1 - rank, 3, WORLD);
}

static void tag(void) {
    if (rank == 0) give(1, right ? 1 : 2, WORLD);
    if (rank == 1) take(0, 1, WORLD);
}

static void destination(void) {
    if (rank == 0) give(right ? 1 : 2, 1, WORLD);
    if (rank == 1) take(0, 1, WORLD);
}

static void communicator(void) {
    MPI_Comm reversed;
    MPI_Comm_split(WORLD, 0, -rank, &reversed); // @split
    if (getenv("NAME")) MPI_Comm_set_name(reversed, getenv("NAME"));
    if (rank == 0) give(right ? 0 : 1, 1, right ? reversed : WORLD);
    if (rank == 1) take(1, 1, reversed);
}

/* A repeated barrier leaves the messaging layer. */
static void barrier(void) {
    for (int i = 0; i < (right || rank != 2 ? 100 : 99); i++) MPI_Barrier(WORLD); // @barrier
}

static void requests(void) {
    MPI_Request both[2];
    if (rank == 0) {
        MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &both[0]);
        MPI_Issend(block, 1, MPI_INT, 1, 5, WORLD, &both[1]);
        MPI_Waitall(2, both, MPI_STATUSES_IGNORE); // @waitall
        return;
    }
    MPI_Probe(0, right ? 5 : 6, WORLD, NONE); // @probe
    take(0, 5, WORLD);
    give(0, 0, WORLD);
}

static void window(void) {
    MPI_Win win;
    MPI_Win_create(block, 4, 1, MPI_INFO_NULL, WORLD, &win); // @create
    if (rank == 0 || right) MPI_Win_fence(0, win);           // @fence
    if (rank == 0) give(1, 0, WORLD);
    if (rank == 1) take(0, 0, WORLD);
    MPI_Win_free(&win);
}

/* The twin holds the lock for long enough that its peer goes to sleep. */
static void lock(void) {
    MPI_Win win;
    MPI_Win_allocate(4, 1, MPI_INFO_NULL, WORLD, &(void *){0}, &win);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Barrier(WORLD);
    if (rank == 0 && right) sleep(4);
    if (rank == 0 && !right) take(1, 0, WORLD);
    if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win); // @lock
    MPI_Win_unlock(0, win);
    MPI_Win_free(&win);
}

static void *worker(void *unused) {
    ring();
    return unused;
}

static void threads(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
}

static void on_request_to_end(int number) { _exit(number); }

/* These handlers do not wait for a signal: they would see the end of the job too. */
static void handlers(void) {
    signal(SIGINT, on_request_to_end);
    signal(SIGTERM, on_request_to_end);
    ring();
}

int main(int argc, char **argv) {
    const char *name = argv[1];
    right = argc > 2;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0});
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
#define CASE(function) if (!strcmp(name, #function)) function();
    CASE(ring) CASE(sends) CASE(tag) CASE(destination) CASE(communicator) CASE(barrier)
    CASE(eager) CASE(flood) CASE(requests) CASE(window) CASE(lock) CASE(threads) CASE(handlers)
    MPI_Finalize(); // @finalize
    return 0;
}
