/* The closures of callback.h. MPI never says when it is done with a callback, so none is freed. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "../libcovey/callback.h"

struct entry {
    struct covey_closure closure;
    struct entry *next;
};

uintptr_t covey_adapt(uintptr_t function, covey_adapter *adapter) {
    enum { BUCKETS = 251 };
    static struct entry *_Atomic buckets[BUCKETS]; /* two threads may add equal entries, which does no harm */
    if (function < 4096) return function;
    struct entry *_Atomic *bucket = &buckets[function % BUCKETS];
    for (const struct entry *e = *bucket; e; e = e->next)
        if (e->closure.function == function && e->closure.adapter == adapter) return ~(uintptr_t)&e->closure;
    struct entry *fresh = malloc(sizeof *fresh);
    if (!fresh) {
        fputs("covey: no memory to record a callback\n", stderr);
        exit(1);
    }
    *fresh = (struct entry){{adapter, function}, *bucket};
    while (!atomic_compare_exchange_weak(bucket, &fresh->next, fresh)) {}
    return ~(uintptr_t)&fresh->closure;
}
