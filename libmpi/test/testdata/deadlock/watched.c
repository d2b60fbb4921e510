/* watched CASE: the rank waits for ever, but a watchdog ends it with status 7 once the file "go" exists. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void look(int number) {
    if (access("go", F_OK) == 0) _exit(7);
}

static void *sleeper(void *unused) {
    for (;; usleep(50000)) look(0);
    return unused;
}

static void *waiter(void *unused) {
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    for (;; look(0)) pthread_cond_timedwait(&never, &lock, &(struct timespec){time(NULL) + 1, 0});
    return unused;
}

static void funneled(void) { pthread_create(&(pthread_t){0}, NULL, sleeper, NULL); }
static void serialized(void) { pthread_create(&(pthread_t){0}, NULL, waiter, NULL); }
static void handler(void) { signal(SIGUSR1, look); }

static void timer(void) {
    timer_t id;
    signal(SIGINT, look);
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGINT}, &id);
    timer_settime(id, 0, &(struct itimerspec){.it_interval.tv_sec = 5, .it_value.tv_sec = 5}, NULL);
}

static void child(void) {
    signal(SIGTERM, look);
    if (fork()) return;
    while (access("go", F_OK)) usleep(50000);
    _exit(kill(getppid(), SIGTERM));
}

int main(int argc, char **argv) {
    MPI_Init_thread(&argc, &argv, strcmp(argv[1], "serialized") ? MPI_THREAD_FUNNELED : MPI_THREAD_SERIALIZED, &(int){0});
#define CASE(function) if (!strcmp(argv[1], #function)) function();
    CASE(funneled) CASE(serialized) CASE(handler) CASE(timer) CASE(child)
    return MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}
