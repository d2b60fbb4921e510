/* Signal handlers with large frames, installed before and after MPI_Init without SA_ONSTACK, run
 * thousands of times while new threads enter the core and its collector runs. Predefined handles
 * and MPI_IN_PLACE, which are small numbers, are on the stacks that grow meanwhile.
 * ranks: 1 2 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "check.h"

enum { THREADS = 3 };
static atomic_int early_calls, late_calls;

static void use_stack(size_t bytes) {
    char frame[bytes];
    for (size_t i = 0; i < bytes; i += 512) frame[i] = 0x5a;
    __asm__ volatile("" : : "r"(frame) : "memory");
}

static void early(int number) {
    use_stack(200 << 10);
    early_calls++;
}

static void late(int number) {
    use_stack(512 << 10);
    late_calls++;
}

static timer_t keep_raising(int number) {
    timer_t timer;
    struct timespec period = {0, 300000};
    EQUAL(timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number}, &timer), 0);
    timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
    return timer;
}

static void set_mask(int how) {
    sigset_t both;
    sigemptyset(&both);
    sigaddset(&both, SIGUSR1);
    sigaddset(&both, SIGALRM);
    pthread_sigmask(how, &both, NULL);
}

static void *work(void *comm) {
    set_mask(SIG_UNBLOCK);
    for (int round = 0; round < 20; round++) {
        MPI_Comm copy;
        MPI_Comm_dup(*(MPI_Comm *)comm, &copy);
        int values[5000];
        for (int i = 0; i < 5000; i++) values[i] = i + round;
        MPI_Allreduce(MPI_IN_PLACE, values, 5000, MPI_INT, MPI_SUM, copy);
        for (int i = 0; i < 5000; i++) EQUAL(values[i], size * (i + round));
        MPI_Comm_free(&copy);
    }
    return NULL;
}

int main(void) {
    setenv("GOGC", "1", 1);
    signal(SIGUSR1, early);
    timer_t timers[2] = {keep_raising(SIGUSR1)};
    start_threads(MPI_THREAD_MULTIPLE);
    signal(SIGALRM, late);
    timers[1] = keep_raising(SIGALRM);
    MPI_Comm comms[THREADS];
    for (int t = 0; t < THREADS; t++) MPI_Comm_dup(MPI_COMM_WORLD, &comms[t]);

    set_mask(SIG_BLOCK); /* so that the workers get the signals, or else Go's own threads */
    for (int enough = 0; !enough;) {
        pthread_t threads[THREADS];
        for (int t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, work, &comms[t]);
        for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
        enough = early_calls > 500 && late_calls > 500;
        MPI_Allreduce(MPI_IN_PLACE, &enough, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    }
    timer_delete(timers[0]);
    timer_delete(timers[1]);
    return finish();
}
