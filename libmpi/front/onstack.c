/* On arm64 Go keeps a frame pointer just below the stack pointer, where the kernel builds a signal's frame. So no
 * handler may run on a goroutine's stack, however large. Go adds SA_ONSTACK to the handlers that it finds as it
 * loads, and these functions add it to later ones. The flag does nothing on a thread that has no alternate stack. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>

#include "front.h"

#if defined(__aarch64__)
/* The function of this name that the program would otherwise call. */
#define NEXT(name)                                  \
    ({                                              \
        static __typeof__(name) *_Atomic next;      \
        if (!next) next = dlsym(RTLD_NEXT, #name);  \
        next;                                       \
    })

COVEY_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *before) {
    if (!action) return NEXT(sigaction)(number, NULL, before);
    struct sigaction on_stack = *action;
    on_stack.sa_flags |= SA_ONSTACK;
    return NEXT(sigaction)(number, &on_stack, before);
}

static sighandler_t move_to_stack(int number, sighandler_t before) {
    struct sigaction action;
    if (before != SIG_ERR && sigaction(number, NULL, &action) == 0) sigaction(number, &action, NULL);
    return before;
}

COVEY_EXPORT sighandler_t signal(int number, sighandler_t handler) { return move_to_stack(number, NEXT(signal)(number, handler)); }

/* This is signal in a program that is compiled as strict ISO C. */
COVEY_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) { return move_to_stack(number, NEXT(__sysv_signal)(number, handler)); }
#endif
