/* The library that programs link: a thin front that loads the Go core on first real use. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bindings.h"

#define COVEY_EXPORT __attribute__((visibility("default")))

/* Every argument crosses into Go as an integer. To Go's runtime, a small handle or MPI_IN_PLACE
 * in a pointer would be a fatal error. A frame has at least two words. */
typedef int64_t covey_word;
#define COVEY_POINTER(p) ((covey_word)(uintptr_t)(p))

/* Whether this thread may enter the core. */
extern _Thread_local bool covey_attached __attribute__((tls_model("initial-exec")));

/* The call that this thread is in: its frame pointer, above 16 bits for the function's number.
 * The core follows it to the program's line, so every library that stands on this one keeps
 * frame pointers. */
extern _Thread_local uint64_t covey_current __attribute__((tls_model("initial-exec")));

/* The core's entry for MPI's functions. Its result is an error code, plus COVEY_CALL_HANDLER if the front is to
 * call the program's error handler, which is then in frame[0] with its object in frame[1].
 * The handler runs from here so that it may throw or longjmp. */
extern int64_t (*covey_core_call)(uint32_t function, uintptr_t frame);
#define COVEY_CALL_HANDLER ((int64_t)1 << 32)
/* With this flag the code is only for the handler, and the call succeeds. */
#define COVEY_SUCCEEDS ((int64_t)1 << 33)

/* The core's side of watch.h. */
extern void (*covey_core_watch_request)(uintptr_t request, uintptr_t function, uintptr_t state);
extern void (*covey_core_watch_value)(uintptr_t value, uintptr_t discard);

int covey_attach(void);
int covey_raise(int64_t result, const covey_word *frame);

__attribute__((always_inline)) static inline int covey_call(enum covey_function function, covey_word *frame) {
    if (__builtin_expect(!covey_attached, 0)) {
        int refused = covey_attach();
        if (refused) return refused;
    }
    uint64_t outer = covey_current; /* a callback may call MPI */
    covey_current = (uint64_t)(uintptr_t)__builtin_frame_address(0) << 16 | function;
    int64_t result = covey_core_call(function, (uintptr_t)frame);
    covey_current = outer;
    return result > 0 ? covey_raise(result, frame) : MPI_SUCCESS;
}

/* A call that goes into the core without cgo, on this thread's stack. It is capi's type direct. */
struct covey_direct {
    uintptr_t stack; /* the stack pointer for unwind */
    bool begun;
    uintptr_t fault; /* the address, once a fault has ended the call */
    covey_word args[16];
};
/* The direct call that this thread is in, or null. */
extern _Thread_local struct covey_direct *covey_direct_now __attribute__((tls_model("initial-exec")));

/* The trampolines of Go's goruntime.Trampolines, which are null until the core is loaded, and for ever
 * on an architecture that has none. */
typedef bool covey_trampoline(const void *method, struct covey_direct *call);
extern struct covey_direct_core {
    const void *const *methods; /* by function */
    covey_trampoline *call, *call_anywhere;
    uintptr_t unwind;
} covey_direct_core __attribute__((visibility("hidden")));
extern void (*covey_core_fault)(uint32_t function, uintptr_t address);

/* Tries the direct call, and otherwise makes the general one. A local call works on any thread. */
__attribute__((always_inline)) static inline int covey_call_direct(enum covey_function function, struct covey_direct *call, bool local) {
    covey_trampoline *enter = local ? __atomic_load_n(&covey_direct_core.call_anywhere, __ATOMIC_ACQUIRE)
                                    : covey_attached ? covey_direct_core.call : 0;
    if (enter) {
        struct covey_direct *outer = covey_direct_now; /* a signal handler may make a local call */
        call->begun = false;
        call->fault = 0;
        covey_direct_now = call;
        bool done = enter(covey_direct_core.methods[function], call);
        covey_direct_now = outer;
        if (__builtin_expect(done, 1)) return MPI_SUCCESS;
        if (call->fault && call->begun) covey_core_fault(function, call->fault);
    }
    return covey_call(function, call->args);
}

/* second_mpi.c: ends the process, with both names, if it has loaded another MPI library. */
void covey_refuse_second_mpi(void);

/* threads.c: a thread is listed from its first call to its end. */
void covey_list_thread(void);
void covey_unlist_thread(void);
uint64_t covey_own_call(void);
int covey_count_calls(void);

/* signals.c: these two go round the loading of the core, which lies at core_address. */
void covey_save_signals(void);
void covey_share_signals(const void *core_address);
/* Gives the calling thread an alternate signal stack, and takes it back at the thread's end. */
void *covey_add_signal_stack(void);
void covey_remove_signal_stack(void *stack);
