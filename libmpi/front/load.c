/* Loads the Go core, and makes each calling thread fit to enter it. docs/c-library.md gives the
 * hazard behind each step. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "front.h"

/* The way from this library's folder to the core. */
#ifndef COVEY_CORE
#define COVEY_CORE "/libcovey.so"
#endif

_Thread_local bool covey_attached;
_Thread_local struct covey_direct *covey_direct_now;
struct covey_direct_core covey_direct_core;
void (*covey_core_fault)(uint32_t function, uintptr_t address);
int64_t (*covey_core_call)(uint32_t function, uintptr_t frame);
void (*covey_core_watch_request)(uintptr_t request, uintptr_t function, uintptr_t state);
void (*covey_core_watch_value)(uintptr_t value, uintptr_t discard);

static void (*core_attach)(int32_t threads);
static pthread_once_t loading = PTHREAD_ONCE_INIT;
static pthread_key_t thread_key;
static atomic_int threads; /* those alive that have entered the core */
static bool forked;
static char core_path[PATH_MAX + sizeof COVEY_CORE];

/* The path is fixed now, before the program can change folder. */
__attribute__((constructor)) static void find_core(void) {
    Dl_info self;
    if (dladdr(core_path, &self) && realpath(self.dli_fname, core_path))
        strcpy(strrchr(core_path, '/'), COVEY_CORE);
}

static _Noreturn void cannot_load(const char *why) {
    fprintf(stderr, "covey: cannot start MPI: %s\n", why);
    exit(1);
}

static void check_address_space(void) {
    struct rlimit limit;
    if (sizeof(void *) == 8 && getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < (rlim_t)2 << 30)
        cannot_load("it reserves 1.6 GB of address space, which it does not touch; raise ulimit -v to 2 GB or more");
}

static void check_descriptors(void) {
    int fd = eventfd(0, EFD_CLOEXEC);
    if (fd >= 0) close(fd);
    else if (errno == EMFILE) cannot_load("too many open files; raise ulimit -n");
}

/* Only the forking thread lives on in the child, without the threads that Go needs. */
static void after_fork(void) {
    forked = true;
    covey_attached = false;
}

static void detach_thread(void *stack) {
    covey_attached = false;
    threads--;
    covey_unlist_thread();
    covey_remove_signal_stack(stack);
}

static void enable_direct_calls(void *core) {
    void (*describe)(uintptr_t *methods, uintptr_t *call, uintptr_t *call_anywhere, uintptr_t *unwind) = dlsym(core, "covey_core_direct");
    covey_core_fault = dlsym(core, "covey_core_fault");
    if (!describe || !covey_core_fault) cannot_load(dlerror());
    uintptr_t methods, call, call_anywhere;
    describe(&methods, &call, &call_anywhere, &covey_direct_core.unwind);
    covey_direct_core.methods = (const void *const *)methods;
    covey_direct_core.call = (covey_trampoline *)call;
    __atomic_store_n(&covey_direct_core.call_anywhere, (covey_trampoline *)call_anywhere, __ATOMIC_RELEASE);
}

/* The runtime's threads inherit this thread's signal mask, which the caller has filled. */
static void load(void) {
    covey_refuse_second_mpi();
    check_address_space();
    check_descriptors();
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    covey_save_signals();

    void *core = dlopen(core_path, RTLD_NOW | RTLD_LOCAL);
    if (!core) cannot_load(dlerror());
    covey_core_call = dlsym(core, "covey_core_call");
    covey_core_watch_request = dlsym(core, "covey_core_watch_request");
    covey_core_watch_value = dlsym(core, "covey_core_watch_value");
    if (!covey_core_watch_request || !covey_core_watch_value) cannot_load(dlerror());
    core_attach = dlsym(core, "covey_core_attach");
    uint64_t (**ask_front)(void) = dlsym(core, "covey_ask_front");
    int (**ask_calls)(void) = dlsym(core, "covey_ask_calls");
    void (**check_libraries)(void) = dlsym(core, "covey_check_libraries");
    if (!covey_core_call || !core_attach || !ask_front || !ask_calls || !check_libraries) cannot_load(dlerror());
    *ask_front = covey_own_call;
    *ask_calls = covey_count_calls;
    *check_libraries = covey_refuse_second_mpi;

    core_attach(1); /* returns once the runtime is up */
    setrlimit(RLIMIT_NOFILE, &files);
    covey_share_signals(core_attach);
    enable_direct_calls(core);
    if (pthread_key_create(&thread_key, detach_thread) || pthread_atfork(NULL, NULL, after_fork))
        cannot_load("out of memory");
}

int covey_attach(void) {
    if (forked) {
        static const char message[] = "covey: MPI cannot be used in a process forked after its first MPI call\n";
        ssize_t ignored = write(STDERR_FILENO, message, sizeof message - 1);
        (void)ignored;
        return MPI_ERR_OTHER;
    }
    /* Until its first call has grown it, a thread's Go stack is too small for a signal handler. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    void *stack = covey_add_signal_stack();
    if (!stack) cannot_load("out of memory for a signal stack");
    pthread_once(&loading, load);
    core_attach(++threads);
    covey_list_thread();
    pthread_setspecific(thread_key, stack);
    covey_attached = true;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return MPI_SUCCESS;
}

int covey_raise(int64_t result, const covey_word *frame) {
    covey_refuse_second_mpi();
    int code = (int)(uint32_t)result;
    if (result & COVEY_CALL_HANDLER) {
        MPI_Comm_errhandler_function *handler = (MPI_Comm_errhandler_function *)(uintptr_t)frame[0];
        MPI_Comm comm = (MPI_Comm)(uintptr_t)frame[1];
        handler(&comm, &code); /* as in other MPIs, it may change what the call returns */
    }
    return result & COVEY_SUCCEEDS ? MPI_SUCCESS : code;
}
