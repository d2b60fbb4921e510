//go:build cgo

#define _GNU_SOURCE
#include "host.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

char **covey_environ(void) { return environ; }

const char *covey_library_path(void) {
    Dl_info self;
    return dladdr((void *)covey_library_path, &self) ? self.dli_fname : "";
}

/* The front sets these as it loads the core. */
uint64_t (*covey_ask_front)(void);
int (*covey_ask_calls)(void);
void (*covey_check_libraries)(void);

uint64_t covey_current_call(void) { return covey_ask_front(); }
int covey_calls(void) { return covey_ask_calls(); }
void covey_refuse_second_mpi(void) { covey_check_libraries(); }

/* Only the output streams: another thread may hold the lock of one that it reads. */
void covey_flush(void) {
    fflush(stdout);
    fflush(stderr);
}

static void move_to_alternate_stack(int number) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) || action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) return;
    if (action.sa_flags & SA_ONSTACK) return;
    action.sa_flags |= SA_ONSTACK;
    sigaction(number, &action, NULL);
}

void covey_guard_late_handlers(void) {
    move_to_alternate_stack(SIGPROF);
    move_to_alternate_stack(SIGCHLD);
}

void covey_reduce(uintptr_t function, bool large, uintptr_t in, uintptr_t inout, int64_t count, uintptr_t datatype) {
    int small = (int)count;
    ((void (*)(void *, void *, void *, void *))function)((void *)in, (void *)inout, large ? (void *)&count : &small, &datatype);
}

void covey_core_exit(void);

/* A process that fails must not wait for its peers, and a forked child is no rank. */
static void leave(int status, void *pid) {
    if (status == 0 && (intptr_t)pid == getpid()) covey_core_exit();
}

void covey_watch_exit(void) { on_exit(leave, (void *)(intptr_t)getpid()); }

uintptr_t covey_allocate(uintptr_t size, uintptr_t alignment) {
    void *memory;
    return posix_memalign(&memory, alignment, size) ? 0 : (uintptr_t)memory;
}

void covey_free(uintptr_t address) { free((void *)address); }

/* In every Linux calling convention an int or a pointer takes one word, and the caller cleans up. */
int covey_invoke(uintptr_t function, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f) {
    return ((int (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t))function)(a, b, c, d, e, f);
}
