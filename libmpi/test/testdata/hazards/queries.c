/* Local queries in a forked child and in a signal handler that has interrupted a call, where any other call is
 * refused. From inside a call, both kinds of unwinding reach the program. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "check.h"

static MPI_Comm ring;
static int key;
static MPI_Datatype pair;
static MPI_Group everyone;
static MPI_Status three_ints;
static char host[MPI_MAX_PROCESSOR_NAME];

#define ANSWERS(call, output, value) \
    do {                             \
        EQUAL(call, MPI_SUCCESS);    \
        EQUAL(output, value);        \
    } while (0)

static void ask(void) {
    int n, dims, periodic, *value;
    MPI_Aint lower, extent;
    MPI_Count large = -1, large_extent;
    char text[MPI_MAX_ERROR_STRING];
    ANSWERS(MPI_Comm_rank(ring, &n), n, rank);
    ANSWERS(MPI_Comm_size(MPI_COMM_WORLD, &n), n, size);
    ANSWERS(MPI_Comm_test_inter(ring, &n), n, 0);
    ANSWERS(MPI_Topo_test(ring, &n), n, MPI_CART);
    ANSWERS(MPI_Cartdim_get(ring, &n), n, 1);
    ANSWERS(MPI_Cart_coords(ring, 1, 1, &n), n, 1);
    ANSWERS(MPI_Cart_get(ring, 1, &dims, &periodic, &n), n, rank);
    CHECK(dims == size && periodic == 1);
    ANSWERS(MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &value, &n), n && *value >= 32767, 1);
    ANSWERS(MPI_Comm_get_attr(ring, key, &value, &n), n && value == &key, 1);
    ANSWERS(MPI_Comm_get_attr(MPI_COMM_SELF, key, &value, &n), n, 0);
    ANSWERS(MPI_Group_rank(everyone, &n), n, rank);
    ANSWERS(MPI_Group_size(everyone, &n), n, size);
    ANSWERS(MPI_Query_thread(&n), n, MPI_THREAD_SINGLE);
    ANSWERS(MPI_Error_class(MPI_ERR_TAG, &n), n, MPI_ERR_TAG);
    ANSWERS(MPI_Error_string(MPI_ERR_TAG, text, &n), strncmp(text, "MPI_ERR_TAG", 11), 0);
    ANSWERS(MPI_Comm_get_name(MPI_COMM_WORLD, text, &n), strcmp(text, "MPI_COMM_WORLD"), 0);
    ANSWERS(MPI_Get_processor_name(text, &n), strcmp(text, host), 0);
    EQUAL(n, strlen(host));
    ANSWERS(MPI_Type_size(pair, &n), n, 8);
    ANSWERS(MPI_Type_size_c(pair, &large), large, 8);
    ANSWERS(MPI_Type_get_extent(pair, &lower, &extent), extent, 16);
    ANSWERS(MPI_Type_get_true_extent_c(pair, &large, &large_extent), large_extent, 16);
    ANSWERS(MPI_Get_count_c(&three_ints, MPI_INT, &large), large, 3);
    ANSWERS(MPI_Get_count(&three_ints, pair, &n), n, MPI_UNDEFINED);
}

static void ask_in_child(void) {
    int status;
    if (fork() == 0) {
        ask();
        EQUAL(MPI_Barrier(MPI_COMM_SELF), MPI_ERR_OTHER);
        _exit(0);
    }
    wait(&status);
    EQUAL(status, 0);
}

static int is_in(void *address, const char *function) {
    Dl_info place;
    return dladdr(address, &place) && place.dli_sname && !strcmp(place.dli_sname, function);
}

static volatile sig_atomic_t asked;

static void ask_in_handler(int number) {
    ask();
    asked++;
}

static void ask_while_busy(void) {
    signal(SIGALRM, ask_in_handler);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
    for (MPI_Comm copy; asked < 200; MPI_Comm_free(&copy)) MPI_Comm_dup(MPI_COMM_SELF, &copy);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

/* Rank 1 lets go of rank 0 only once a backtrace has led from rank 0's sleep to block. */
static pid_t other;

#ifdef __x86_64__
#define PC(context) (context)->uc_mcontext.gregs[REG_RIP]
#else
#define PC(context) (context)->uc_mcontext.pc
#endif

static void look_back(int number, siginfo_t *info, void *context) {
    if (!is_in((void *)PC((ucontext_t *)context), "syscall") || !other) return;
    void *frames[32];
    int count = backtrace(frames, 32), i = 0;
    while (i < count && !is_in(frames[i], "block")) i++;
    CHECK(i + 1 < count && is_in(frames[i + 1], "main"));
    ask();
    EQUAL(MPI_Barrier(MPI_COMM_SELF), MPI_ERR_OTHER);
    kill(other, SIGUSR1);
    other = 0;
}

void block(void) {
    sigset_t release;
    sigemptyset(&release);
    sigaddset(&release, SIGUSR1);
    sigprocmask(SIG_BLOCK, &release, NULL);
    backtrace(&(void *){0}, 1); /* it loads a library */
    other = getpid();
    MPI_Bcast(&other, 1, MPI_INT, 1, MPI_COMM_WORLD);
    if (rank == 0) {
        sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = look_back, .sa_flags = SA_SIGINFO}, NULL);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
    } else {
        sigwait(&release, &(int){0});
    }
    MPI_Barrier(MPI_COMM_WORLD);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void *const *outer_frame;

/* As perf does. The chain goes through the frames of cgo and Go. */
static void follow_frame_pointers(void *in, void *inout, int *count, MPI_Datatype *type) {
    void *const *frame = __builtin_frame_address(0);
    for (int depth = 0; frame != outer_frame; depth++, frame = *frame) CHECK(depth < 50 && frame);
    *(int *)inout = 1;
}

void chain_of_frames_is_whole(void) {
    MPI_Op op;
    int in = 0, reached = 0;
    outer_frame = __builtin_frame_address(0);
    MPI_Op_create(follow_frame_pointers, 1, &op);
    MPI_Reduce_local(&in, &reached, 1, MPI_INT, op);
    MPI_Op_free(&op);
    CHECK(reached);
}

int main(void) {
    start();
    MPI_Get_processor_name(host, &(int){0});
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &(int){1}, 0, &ring);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(ring, key, &key);
    MPI_Comm_group(MPI_COMM_WORLD, &everyone);
    MPI_Type_vector(2, 1, 3, MPI_INT, &pair);
    MPI_Status_set_elements(&three_ints, MPI_INT, 3);
    ask();
    ask_in_child();
    ask_while_busy();
    block();
#ifdef __x86_64__ /* on arm64 cgo starts a new chain */
    chain_of_frames_is_whole();
#endif
    MPI_Type_free(&pair);
    MPI_Group_free(&everyone);
    MPI_Comm_free(&ring);
    MPI_Comm_free_keyval(&key);
    return finish();
}
