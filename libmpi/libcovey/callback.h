/* How the front and the core call a function of the program's.
 *
 * A reduction or an error handler has no argument for state of ours, yet another ABI or language has
 * to convert its arguments. So in place of a function's address the core also takes the complement of
 * the address of a closure. On 64-bit Linux that is negative, as no function's address is. */
#pragma once

#include <stdint.h>

/* An adapter converts the arguments, calls the function, and converts what that gave back. */
typedef int covey_adapter(uintptr_t function, intptr_t *args);

struct covey_closure {
    covey_adapter *adapter;
    uintptr_t function;
};

/* Each argument of a callback is one word, and of the six those past its last are harmless. */
static inline int covey_call_back(uintptr_t function, intptr_t *a) {
    if (sizeof function == 8 && (intptr_t)function < 0) {
        const struct covey_closure *closure = (const struct covey_closure *)~function;
        return closure->adapter(closure->function, a);
    }
    return ((int (*)(intptr_t, ...))function)(a[0], a[1], a[2], a[3], a[4], a[5]);
}

/* The front defines this. It returns a lasting closure, which equal ones share. An address that cannot
 * be a function is returned as it is. */
__attribute__((visibility("default"))) uintptr_t covey_adapt(uintptr_t function, covey_adapter *adapter);
