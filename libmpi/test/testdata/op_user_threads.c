/* A program's reduction runs on the program's threads, and may wait for a lock whose holder is
 * calling MPI, as an interpreter's does.
 * ranks: 2 3 */
#include <pthread.h>
#include <semaphore.h>

#include "check.h"

static _Thread_local int ours;
static int stalls; /* whether the next reduction waits for the other thread */
static sem_t entered, served;

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    CHECK(ours);
    if (__atomic_exchange_n(&stalls, 0, __ATOMIC_SEQ_CST)) {
        sem_post(&entered);
        sem_wait(&served);
    }
    MPI_Reduce_local(in, inout, *count, *type, MPI_SUM);
}

/* While the reduction waits, this thread needs progress for a message of its own. */
static void *interfere(void *unused) {
    int sent = 5, got = 0;
    MPI_Request request;
    ours = 1;
    sem_wait(&entered);
    MPI_Issend(&sent, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    MPI_Recv(&got, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EQUAL(got, sent);
    sem_post(&served);
    return NULL;
}

enum how { BLOCKING, WAITED, TESTED, PERSISTENT, BESIDE_RECEIVE, HOWS };

static void reduce(MPI_Op op, enum how how, int pause) {
    int sum = 0, one = rank + 1, done = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    if (how == BLOCKING) MPI_Allreduce(&one, &sum, 1, MPI_INT, op, MPI_COMM_WORLD);
    else if (how != PERSISTENT) MPI_Iallreduce(&one, &sum, 1, MPI_INT, op, MPI_COMM_WORLD, &request);
    else MPI_Allreduce_init(&one, &sum, 1, MPI_INT, op, MPI_COMM_WORLD, MPI_INFO_NULL, &request), MPI_Start(&request);
    usleep(pause); /* for the background thread to take in the messages */
    while (how == TESTED && !done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (how == BESIDE_RECEIVE && rank < size - 1) MPI_Recv(NULL, 0, MPI_INT, rank + 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (how == BESIDE_RECEIVE && rank > 0) MPI_Send(NULL, 0, MPI_INT, rank - 1, 0, MPI_COMM_WORLD);
    if (how == PERSISTENT) MPI_Request_free(&request);
    EQUAL(sum, size * (size + 1) / 2);
}

int main(void) {
    MPI_Op op;
    start_threads(MPI_THREAD_MULTIPLE);
    ours = 1;
    sem_init(&entered, 0, 0);
    sem_init(&served, 0, 0);
    MPI_Op_create(add, 1, &op);
    for (int i = 0; i < 40; i++) reduce(op, BLOCKING, 0); /* past the call that would open mailboxes */
    for (enum how how = BLOCKING; how < HOWS; how++) {
        pthread_t thread;
        stalls = 1;
        pthread_create(&thread, NULL, interfere, NULL);
        reduce(op, how, 20000);
        if (__atomic_exchange_n(&stalls, 0, __ATOMIC_SEQ_CST)) sem_post(&entered), sem_wait(&served); /* it combined nothing */
        pthread_join(thread, NULL);
    }
    MPI_Op_free(&op);
    return finish();
}
