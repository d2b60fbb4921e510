/* The library that programs link: a thin front that loads the Go core on first real use. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "../libcovey/caller.h"
#include "bindings.h"

#define COVEY_EXPORT __attribute__((visibility("default")))

/* Every argument crosses into Go as an integer. To Go's runtime, a small handle or MPI_IN_PLACE
 * in a pointer would be a fatal error. A frame has at least two words. */
typedef int64_t covey_word;
#define COVEY_POINTER(p) ((covey_word)(uintptr_t)(p))

/* Whether this thread may enter the core. */
extern _Thread_local bool covey_attached __attribute__((tls_model("initial-exec")));

/* Whether this process was forked after the core was loaded. */
extern bool covey_forked;

extern _Thread_local struct covey_caller covey_caller __attribute__((tls_model("initial-exec")));

/* Returns an address within the function that it is inlined in. */
__attribute__((always_inline)) static inline const void *covey_here(void) {
    const void *pc = 0;
#if defined(__x86_64__)
    __asm__ volatile("lea 0(%%rip), %0" : "=r"(pc) : : "memory");
#elif defined(__aarch64__) /* alloca makes the function's unwind table go by its frame pointer */
    __asm__ volatile("adr %0, ." : "=r"(pc) : "r"(__builtin_alloca(16)) : "memory");
#endif
    return pc;
}

/* Runs a statement that calls Go through cgo. The function around it saves all of its caller's registers,
 * so that a debugger can go on from here without knowing what Go has done with them. */
#define COVEY_IN_RUNTIME(statement)                                                   \
    do {                                                                              \
        __builtin_unwind_init();                                                      \
        struct covey_frame_record entry = {__builtin_frame_address(0), covey_here()}; \
        covey_enter_runtime(&covey_caller, &entry);                                   \
        statement;                                                                    \
        covey_leave_runtime(&covey_caller);                                           \
    } while (0)

/* The core's entry for MPI's functions. Its result is an error code, plus COVEY_CALL_HANDLER if the front is to
 * call the program's error handler, which is then in frame[0] with its object in frame[1].
 * The handler runs from here so that it may throw or longjmp. */
extern int64_t (*covey_core_call)(uint32_t function, uintptr_t frame);
#define COVEY_CALL_HANDLER ((int64_t)1 << 32)
/* With this flag the code is only for the handler, and the call succeeds. */
#define COVEY_SUCCEEDS ((int64_t)1 << 33)

/* Starts a thread that makes such a call. */
extern void (*covey_core_call_aside)(uint32_t function, uintptr_t frame);

/* The core's side of watch.h. */
extern void (*covey_core_watch_request)(uintptr_t request, uintptr_t function, uintptr_t state);
extern void (*covey_core_watch_value)(uintptr_t value, uintptr_t discard);

/* load.c: loads the core if need be, and makes this thread fit to enter it. */
void covey_attach(void);

/* enter.c: attaches this thread, or returns false if it cannot enter Go's runtime now. */
bool covey_prepare_thread(void);
void covey_run_if_open(void (*function)(void));
int covey_enter(enum covey_function function, covey_word *frame, const void *frame_pointer);

/* Makes the general call. */
__attribute__((always_inline)) static inline int covey_call(enum covey_function function, covey_word *frame) {
    return covey_enter(function, frame, __builtin_frame_address(0));
}

/* A call that goes into the core without cgo, on this thread's stack. It is capi's type direct. */
struct covey_direct {
    uintptr_t stack; /* the stack pointer for unwind */
    bool begun;
    uint8_t request_arg;
    uintptr_t fault; /* the address, once a fault has ended the call */
    uintptr_t goroutine;
    covey_word args[16];
};
/* Names the goroutine of an attached thread. */
extern _Thread_local uintptr_t covey_goroutine __attribute__((tls_model("initial-exec")));
/* The direct call that this thread is in, or null. */
extern _Thread_local struct covey_direct *covey_direct_now __attribute__((tls_model("initial-exec")));

/* The trampolines of Go's goruntime.Trampolines, which are null until the core is loaded, and for ever
 * on an architecture that has none. */
typedef bool covey_trampoline(const void *method, struct covey_direct *call);
extern struct covey_direct_core {
    const void *const *methods; /* by function */
    const void *query;          /* capi's directQuery */
    covey_trampoline *call, *call_anywhere;
    uintptr_t unwind;
} covey_direct_core __attribute__((visibility("hidden")));
extern void (*covey_core_fault)(uint32_t function, uintptr_t address);
void covey_direct_fault(enum covey_function function, uintptr_t address);

__attribute__((always_inline)) static inline bool covey_try_direct(covey_trampoline *enter, const void *method, struct covey_direct *call) {
    struct covey_direct *outer = covey_direct_now; /* a signal handler may make a local call */
    call->begun = false;
    call->request_arg = 0;
    call->fault = 0;
    covey_direct_now = call;
    bool done = enter(method, call);
    covey_direct_now = outer;
    return done;
}

/* Tries the direct call, and otherwise makes the general one. A local call works on any thread. */
__attribute__((always_inline)) static inline int covey_call_direct(enum covey_function function, struct covey_direct *call, bool local) {
    covey_trampoline *enter = local ? __atomic_load_n(&covey_direct_core.call_anywhere, __ATOMIC_ACQUIRE)
                                    : covey_attached ? covey_direct_core.call : 0;
    if (enter) {
        if (!local) call->goroutine = covey_goroutine;
        if (__builtin_expect(covey_try_direct(enter, covey_direct_core.methods[function], call), 1)) return MPI_SUCCESS;
        if (call->fault && call->begun) covey_direct_fault(function, call->fault);
    }
    return covey_call(function, call->args);
}

/* As in the core, nothing in the first page can be memory. */
static inline bool covey_bad_pointer(const void *pointer) { return (uintptr_t)pointer < 4096; }

/* place.c: dlopen for the core. */
void *covey_open_core(const char *path);

/* answers.c: returns the table that the core fills in. */
void *covey_answers(void);
/* Reports true only between MPI_Init and MPI_Finalize, and only if no tool is to see each call. */
bool covey_runs_unobserved(void);

/* second_mpi.c: ends the process, with both names, if it has loaded another MPI library. */
void covey_refuse_second_mpi(void);

/* threads.c: a thread is listed from its first call to its end. */
void covey_list_thread(void);
void covey_unlist_thread(void);
struct covey_caller *covey_own_caller(void);
int covey_count_calls(void);

/* signals.c: these two go round the loading of the core, which lies at core_address. */
void covey_save_signals(void);
void covey_share_signals(const void *core_address);
/* Gives the calling thread an alternate signal stack, and takes it back at the thread's end. */
void *covey_add_signal_stack(void);
void covey_remove_signal_stack(void *stack);
