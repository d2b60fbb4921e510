/* The Go runtime comes only when it is needed, and leaves the process as the program set it up.
 * ranks: 2 */
#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <ucontext.h>

#include "check.h"

static unsigned long long field(const char *path, const char *name, int base) {
    char text[8192] = "";
    FILE *file = fopen(path, "r");
    if (!file) return 0;
    CHECK(fread(text, 1, sizeof text - 1, file) > 0);
    fclose(file);
    CHECK(strstr(text, name));
    return strtoull(strstr(text, name) + strlen(name), NULL, base);
}

struct others {
    int count, slack;
    unsigned long long blocked_by_all, sleeps;
};

static struct others other_threads(void) {
    struct others others = {.blocked_by_all = ~0ull};
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *entry; (entry = readdir(tasks));) {
        char path[300];
        if (entry->d_name[0] == '.' || atoi(entry->d_name) == getpid()) continue;
        sprintf(path, "/proc/self/task/%s/status", entry->d_name);
        others.count++;
        others.blocked_by_all &= field(path, "\nSigBlk:", 16);
        others.sleeps += field(path, "\nvoluntary_ctxt_switches:", 10);
        sprintf(path, "/proc/%s/timerslack_ns", entry->d_name);
        FILE *file = fopen(path, "r");
        long nanoseconds; /* only root may read another thread's */
        others.slack += file && fscanf(file, "%ld", &nanoseconds) == 1 && nanoseconds > 1000000;
        if (file) fclose(file);
    }
    closedir(tasks);
    return others;
}

static void ignore(int number) {}

static void starting_changes_nothing(void) {
    struct sigaction before[NSIG] = {0}, after;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = 300;
    setrlimit(RLIMIT_NOFILE, &files);
    prctl(PR_SET_TIMERSLACK, 12345UL);
    signal(SIGURG, ignore);
    signal(SIGINT, ignore);
    signal(SIGABRT, ignore);
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGHUP);
    sigaddset(&mask, SIGCHLD);
    sigaddset(&mask, SIGRTMIN);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    kill(getpid(), SIGCHLD);
    kill(getpid(), SIGRTMIN);
    for (int number = 1; number < 32; number++) sigaction(number, NULL, &before[number]);

    start_threads(MPI_THREAD_MULTIPLE);
    MPI_Barrier(MPI_COMM_WORLD);

    for (int number = 1; number < 32; number++) {
        sigaction(number, NULL, &after);
        int crash = number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL;
        if (!crash && after.sa_handler != before[number].sa_handler) FAIL("signal %d has another handler", number);
    }
    EQUAL(field("/proc/thread-self/status", "\nSigBlk:", 16), 1 << (SIGHUP - 1) | 1 << (SIGCHLD - 1) | 1ull << (SIGRTMIN - 1));
    EQUAL(field("/proc/thread-self/status", "\nShdPnd:", 16), 1 << (SIGCHLD - 1) | 1ull << (SIGRTMIN - 1));
    getrlimit(RLIMIT_NOFILE, &files);
    EQUAL(files.rlim_cur, 300);
    EQUAL(prctl(PR_GET_TIMERSLACK), 12345);
}

static void runtime_threads_take_no_signal(void) {
    struct others others = other_threads();
    CHECK(others.count > 0);
    for (int number = 1; number <= SIGRTMAX; number++) {
        int unblockable = number == SIGKILL || number == SIGSTOP || (number > SIGSYS && number < SIGRTMIN);
        int needed = number == SIGSEGV || number == SIGBUS || number == SIGSTKFLT;
        if (!unblockable && !needed && !(others.blocked_by_all >> (number - 1) & 1)) FAIL("a thread of Go's takes signal %d", number);
    }
}

/* Without timer slack the runtime's monitor wakes about once for each call. */
static void runtime_sleeps_between_calls(void) {
    unsigned long long before = other_threads().sleeps;
    double start = MPI_Wtime();
    for (int call = 0, flag; call < 1000; call++) {
        for (double until = MPI_Wtime() + 100e-6; MPI_Wtime() < until;) continue;
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
    }
    double allowed = 50 + 1000 * (MPI_Wtime() - start), wakes = other_threads().sleeps - before;
    if (wakes > allowed) FAIL("Go's threads woke %.0f times, more than %.0f", wakes, allowed);
    CHECK(other_threads().slack <= 1); /* any other thread would be slow to start a goroutine */
}

static void *call_once(void *unused) {
    int flag;
    MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
    return NULL;
}

static void make_general_calls(void) {
    for (int i = 0; i < 1000; i++) {
        MPI_Group group;
        MPI_Comm_group(MPI_COMM_SELF, &group);
        MPI_Group_free(&group);
    }
}

/* Go would look for each caller's stack in /proc/self/maps. */
static void coroutines_cause_no_reading(void) {
    static char stack[64 << 10];
    ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, make_general_calls, 0);
    unsigned long long before = field("/proc/thread-self/io", "syscr:", 10);
    swapcontext(&caller, &coroutine);
    CHECK(field("/proc/thread-self/io", "syscr:", 10) < before + 100);
}

static void ended_threads_leave_nothing(void) {
    unsigned long long before = 0;
    for (int i = 0; i < 520; i++) {
        pthread_t thread;
        if (i == 20) before = field("/proc/self/status", "\nVmData:", 10);
        pthread_create(&thread, NULL, call_once, NULL);
        pthread_join(thread, NULL);
    }
    CHECK(field("/proc/self/status", "\nVmData:", 10) < before + (100 << 10)); /* in KiB; a signal stack has 1024 */
}

int main(void) {
    int flag;
    MPI_Initialized(&flag);
    MPI_Wtime();
    EQUAL(other_threads().count, 0);
    starting_changes_nothing();
    runtime_threads_take_no_signal();
    runtime_sleeps_between_calls();
    coroutines_cause_no_reading();
    ended_threads_leave_nothing();
    return finish();
}
