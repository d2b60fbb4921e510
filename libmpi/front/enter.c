/* The way into Go's runtime, and what a call does where there is none: in a forked child, and in a signal
 * handler that has interrupted a call. */
#define _GNU_SOURCE
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../libcovey/callback.h"
#include "front.h"

static bool runtime_is_closed(void) { return covey_caller.entry || covey_direct_now || covey_forked; }

bool covey_prepare_thread(void) {
    if (runtime_is_closed()) return false;
    if (!covey_attached) covey_attach();
    return true;
}

void covey_run_if_open(void (*function)(void)) {
    if (!runtime_is_closed()) COVEY_IN_RUNTIME(function());
}

void covey_direct_fault(enum covey_function function, uintptr_t address) { COVEY_IN_RUNTIME(covey_core_fault(function, address)); }

static void say(const char *text) {
    ssize_t ignored = write(STDERR_FILENO, text, strlen(text));
    (void)ignored;
}

static int abort_status;

static void exit_as_aborted(int number) {
    (void)number;
    _exit(abort_status);
}

/* A new thread tells the launcher. It may need a lock that the interrupted call holds, so after two seconds
 * the exit status alone has to do. A forked child is no rank, and ends only itself. */
static _Noreturn void abort_outside(covey_word *frame) {
    enum { PATIENCE = 2 };
    int code = (int)frame[1];
    abort_status = code != 0 && (code & 0xff) == 0 ? 1 : code & 0xff; /* as pmi.ExitStatus */
    if (covey_forked) {
        say("covey: MPI_Abort was called in a forked child\n");
        _exit(abort_status);
    }
    sigset_t others;
    sigfillset(&others);
    pthread_sigmask(SIG_SETMASK, &others, NULL); /* the new thread inherits this */
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = exit_as_aborted}, NULL);
    alarm(PATIENCE);
    covey_core_call_aside(COVEY_Abort, (uintptr_t)frame);
    sigdelset(&others, SIGALRM);
    for (;;) sigsuspend(&others);
}

static bool query(enum covey_function function, covey_word *frame) {
    if (function == COVEY_Get_processor_name && frame[0] && frame[1]) {
        char *name = (char *)(uintptr_t)frame[0];
        if (gethostname(name, HOST_NAME_MAX + 1)) return false;
        *(int *)(uintptr_t)frame[1] = (int)strlen(name);
        return true;
    }
    struct covey_direct call = {.args = {function, COVEY_POINTER(frame)}};
    return covey_direct_core.call_anywhere && covey_try_direct(covey_direct_core.call_anywhere, covey_direct_core.query, &call);
}

__attribute__((noinline)) static int call_outside(enum covey_function function, covey_word *frame) {
    if (function == COVEY_Abort) abort_outside(frame);
    if (query(function, frame)) return MPI_SUCCESS;
    say(covey_forked ? "covey: a process forked after its first MPI call can make only local queries\n"
                     : "covey: a signal handler that interrupts an MPI call can only call MPI_Abort and make local queries\n");
    return MPI_ERR_OTHER;
}

static int raise_error(int64_t result, const covey_word *frame) {
    covey_refuse_second_mpi();
    int code = (int)(uint32_t)result;
    if (result & COVEY_CALL_HANDLER) {
        MPI_Comm comm = (MPI_Comm)(uintptr_t)frame[1];
        covey_call_back((uintptr_t)frame[0], (intptr_t[6]){(intptr_t)&comm, (intptr_t)&code}); /* as in other MPIs, it may change what the call returns */
    }
    return result & COVEY_SUCCEEDS ? MPI_SUCCESS : code;
}

int covey_enter(enum covey_function function, covey_word *frame, const void *frame_pointer) {
    bool usual = covey_attached && !covey_caller.entry && !covey_direct_now;
    if (__builtin_expect(!usual, 0) && !covey_prepare_thread()) return call_outside(function, frame);
    uint64_t outer = covey_caller.call; /* a callback may call MPI */
    covey_caller.call = (uint64_t)(uintptr_t)frame_pointer << 16 | function;
    int64_t result;
    COVEY_IN_RUNTIME(result = covey_core_call(function, (uintptr_t)frame));
    covey_caller.call = outer;
    return result > 0 ? raise_error(result, frame) : MPI_SUCCESS;
}
