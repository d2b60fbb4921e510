/* The program that --trace and --report record. Its first argument names what it does. */
#include <pthread.h>
#include <signal.h>

#include "check.h"

enum { MESSAGES = 40 };
static char out[1 << 20], in[MESSAGES][1 << 20];

/* Each message has a size of its own, so the two ends of a wrong arrow disagree. Some are too long
 * to go eagerly, and the receives finish in another order than they match. */
static void ring(MPI_Comm comm, int base) {
    int me;
    MPI_Comm_rank(comm, &me);
    int next = (me + 1) % size, previous = (me + size - 1) % size;
    MPI_Request receives[MESSAGES];
    for (int i = 0; i < MESSAGES; i++)
        MPI_Irecv(in[i], sizeof in[i], MPI_BYTE, i % 3 ? previous : MPI_ANY_SOURCE, i % 5 ? i % 2 : MPI_ANY_TAG, comm, &receives[i]);
    for (int i = 0; i < MESSAGES; i++) MPI_Send(out, base + 100 * rank + i + (i % 7 ? 0 : 500000), MPI_BYTE, next, i % 2, comm);
    for (int i = 0; i < MESSAGES; i++) MPI_Wait(&receives[i * 17 % MESSAGES], MPI_STATUS_IGNORE);

    MPI_Request send, cancelled;
    MPI_Message message;
    MPI_Irecv(in[1], 1, MPI_BYTE, previous, 9, comm, &cancelled);
    MPI_Cancel(&cancelled);
    MPI_Wait(&cancelled, MPI_STATUS_IGNORE);
    MPI_Isend(out, base + 100 * rank + MESSAGES, MPI_BYTE, next, 0, comm, &send);
    MPI_Mprobe(previous, 0, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in[0], sizeof in[0], MPI_BYTE, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
}

static void arrows(void) {
    ring(MPI_COMM_WORLD, 0);
    for (int round = 1; round <= 2; round++) { /* the second has the context of the first */
        MPI_Comm reversed;
        MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
        ring(reversed, 10000 * round);
        MPI_Comm_free(&reversed);
    }
}

/* The first of two sends with one envelope is withdrawn. */
static void withdrawn(void) {
    MPI_Request first;
    if (rank == 0) {
        MPI_Issend(out, 1, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &first);
        MPI_Cancel(&first);
        MPI_Wait(&first, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Send(out, 2, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(in, 2, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* On one host none of this passes through the messaging layer, once the reductions have warmed up. */
static void direct(void) {
    char *base;
    MPI_Win win;
    MPI_Win_allocate(1 << 16, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Put(out, 3000, MPI_BYTE, 1, 0, 3000, MPI_BYTE, win);
    if (rank == 0) MPI_Get(in, 7000, MPI_BYTE, 1, 3000, 7000, MPI_BYTE, win);
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
    for (int i = 0; i < 1000; i++) MPI_Allreduce(out, in, 5, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void *swap(void *tag) {
    for (int i = 0; i < 500; i++)
        MPI_Sendrecv_replace(in[(long)tag], 4, MPI_BYTE, 1 - rank, (long)tag, 1 - rank, (long)tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

static pthread_barrier_t all_done;

static void *swap_and_stay(void *tag) {
    swap(tag);
    pthread_barrier_wait(&all_done);
    return NULL;
}

static void threads(void) {
    pthread_t others[3];
    pthread_barrier_init(&all_done, NULL, 3);
    for (long i = 0; i < 3; i++) pthread_create(&others[i], NULL, swap_and_stay, (void *)i);
    for (int i = 0; i < 3; i++) pthread_join(others[i], NULL);
}

static void many(void) {
    int flag;
    for (int i = 0; i < 300000; i++) MPI_Comm_test_inter(MPI_COMM_WORLD, &flag);
    for (int i = 0; i < 300000; i++) MPI_Iprobe(0, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Rank 1 dies, or waits too, once rank 0 is surely in a call that cannot end. */
static void stuck(int killed) {
    if (rank == 0) MPI_Sendrecv(out, 1, MPI_BYTE, 1, 0, in, 1, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(in, 1, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (killed) raise(SIGKILL);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!strcmp(argv[1], "arrows")) arrows();
    if (!strcmp(argv[1], "withdrawn")) withdrawn();
    if (!strcmp(argv[1], "direct")) direct();
    if (!strcmp(argv[1], "threads")) threads();
    if (!strcmp(argv[1], "many")) many();
    if (!strcmp(argv[1], "killed")) stuck(1);
    if (!strcmp(argv[1], "deadlock")) stuck(0);
    return MPI_Finalize();
}
