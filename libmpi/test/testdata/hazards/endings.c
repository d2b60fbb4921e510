/* Each case, named by the argument, ends the process in a way of its own. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "check.h"

static int *volatile nowhere = (int *)0x10000;

static void crash(void *in, void *inout, int *count, MPI_Datatype *type) { *nowhere = 1; }

static void crash_in_callback(void) {
    MPI_Op op;
    int a = 0, b = 0;
    MPI_Op_create(crash, 1, &op);
    MPI_Reduce_local(&a, &b, 1, MPI_INT, op);
}

static void report(int number, siginfo_t *info, void *context) {
    dprintf(STDERR_FILENO, "the program's handler saw %p\n", info->si_addr);
    _exit(3);
}

static void send_across_a_hole(void) {
    enum { BYTES = 1 << 20 };
    char *out = mmap(NULL, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *in = malloc(BYTES);
    mprotect(out + BYTES / 2, BYTES / 4, PROT_NONE);
    MPI_Sendrecv(out, BYTES, MPI_CHAR, 0, 0, in, BYTES, MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void await_success(pid_t child) {
    int status;
    EQUAL(waitpid(child, &status, 0), child);
    EQUAL(status, 0);
}

static void finalize_at_exit(void) { MPI_Finalize(); }

static void fork_after_init(void) {
    pid_t child = fork();
    if (child == 0) {
        atexit(finalize_at_exit);
        EQUAL(MPI_Barrier(MPI_COMM_WORLD), MPI_ERR_OTHER);
        exit(0);
    }
    await_success(child);
    EQUAL(system("exit 0"), 0);
}

static void limit_address_space(rlim_t megabytes) { setrlimit(RLIMIT_AS, &(struct rlimit){megabytes << 20, megabytes << 20}); }

static void abort_job(int number) { MPI_Abort(MPI_COMM_WORLD, 42); }
static void exit_well(int number) { exit(0); }

/* The signal comes at any point of Go's code, its allocator included. */
static void work_until(void (*handler)(int)) {
    signal(SIGALRM, handler);
    ualarm(30000, 0);
    for (MPI_Comm copy;; MPI_Comm_free(&copy)) MPI_Comm_dup(MPI_COMM_WORLD, &copy);
}

static void abort_in_child(void) {
    int status;
    if (fork() == 0) MPI_Abort(MPI_COMM_WORLD, 42);
    wait(&status);
    EQUAL(WEXITSTATUS(status), 42);
}

static void say_goodbye(void) { puts("goodbye"); }

static void *finish_late(void *main_thread) {
    pthread_join((pthread_t)main_thread, NULL);
    finish();
    return NULL;
}

static void end_main_thread(void) {
    pthread_t thread;
    atexit(say_goodbye);
    pthread_create(&thread, NULL, finish_late, (void *)pthread_self());
    pthread_exit(NULL);
}

#define CASE(name) if (!strcmp(argv[1], name))

int main(int argc, char **argv) {
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    pid_t child = 0;
    CASE("handled fault") sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = report, .sa_flags = SA_SIGINFO}, NULL);
    CASE("abort on a fault") signal(SIGSEGV, abort_job);
    CASE("exit in a handler") MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &(MPI_Session){0});
    CASE("fork before") child = fork();
    CASE("little address space") limit_address_space(500);
    CASE("least address space") limit_address_space(700);
    CASE("late setenv") {
        class_of(MPI_ERR_TAG); /* it loads the core, and Go copies the environment then */
        setenv("OMPI_MCA_btl", "late", 1);
    }
    start();
    CASE("own fault") *nowhere = 1;
    CASE("callback fault") crash_in_callback();
    CASE("handled fault") crash_in_callback();
    CASE("sent fault") raise(SIGSEGV);
    CASE("division") rank = argc / (size - 1);
    CASE("abort") abort();
    CASE("MPI_Abort") MPI_Abort(MPI_COMM_WORLD, 42);
    CASE("broken pipe") raise(SIGPIPE);
    CASE("hole") send_across_a_hole();
    CASE("abort on a fault") send_across_a_hole();
    CASE("abort in a handler") work_until(abort_job);
    CASE("exit in a handler") work_until(exit_well);
    CASE("abort in a child") abort_in_child();
    CASE("pthread_exit") end_main_thread();
    CASE("fork after") fork_after_init();
    MPI_Barrier(MPI_COMM_WORLD);
    if (child) await_success(child);
    return finish();
}
