/* Calls that have become direct, in places where Go's runtime could not run, and with bad buffers.
 * ranks: 2 */
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "check.h"

static void ping_pong(void) {
    for (int i = 0, got; i < 300; i++) {
        MPI_Sendrecv(&i, 1, MPI_INT, !rank, 0, &got, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        EQUAL(got, i);
    }
}

static void bad_buffers_are_errors(void) {
    char *pages = mmap(NULL, 2 * 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *hole = pages + 65536;
    mprotect(hole, 65536, PROT_NONE);
    MPI_Request request;
    int x = 0;
    FAILS(MPI_Send(hole, 8, MPI_BYTE, !rank, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Isend(hole - 4, 8, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, &request), MPI_ERR_BUFFER);
    FAILS(MPI_Recv(hole, 8, MPI_BYTE, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_BUFFER);
    EQUAL(MPI_Sendrecv(hole, 8, MPI_BYTE, MPI_PROC_NULL, 0, hole, 8, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EQUAL(MPI_Sendrecv_replace(hole, 8, MPI_BYTE, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EQUAL(MPI_Irecv(hole, 8, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request), MPI_SUCCESS);
    EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    FAILS(MPI_Allreduce(&x, hole, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD), MPI_ERR_BUFFER);
}

static void a_long_message_is_not_overtaken(void) {
    long two[2] = {1, 2}, one = 3;
    MPI_Send(two, 2, MPI_LONG, !rank, 1, MPI_COMM_WORLD);
    MPI_Send(&one, 1, MPI_LONG, !rank, 1, MPI_COMM_WORLD);
    usleep(1000);
    FAILS(MPI_Recv(two, 1, MPI_LONG, !rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    EQUAL(MPI_Recv(two, 1, MPI_LONG, !rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EQUAL(two[0], 3);
}

static void a_coroutine_communicates(void) {
    static char stack[1 << 20];
    ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, ping_pong, 0);
    swapcontext(&caller, &coroutine);
}

#if defined(__x86_64__) || defined(__aarch64__)
static void query(int number) {
    int got = -1, bytes = -1;
    MPI_Comm_rank(MPI_COMM_WORLD, &got);
    MPI_Type_size(MPI_DOUBLE, &bytes);
    EQUAL(got, rank);
    EQUAL(bytes, 8);
    if (number == SIGALRM) ualarm(100, 0);
}

static void local_queries_work_anywhere(void) {
    signal(SIGALRM, query);
    ualarm(100, 0);
    for (int i = 0; i < 20; i++) ping_pong();
    signal(SIGALRM, SIG_IGN);

    int status;
    pid_t child = fork();
    if (child == 0) query(0), _exit(0);
    waitpid(child, &status, 0);
    EQUAL(status, 0);
}
#else
static void local_queries_work_anywhere(void) {}
#endif

int main(void) {
    start();
    return_errors();
    void (*const tests[])(void) = {bad_buffers_are_errors, a_long_message_is_not_overtaken, a_coroutine_communicates, local_queries_work_anywhere};
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
        ping_pong();
        tests[i]();
    }
    return finish();
}
