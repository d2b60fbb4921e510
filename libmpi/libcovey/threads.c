//go:build cgo

#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>

/* Go's runtime starts its threads through this function, which is hidden from the rest of the process.
 * The second is its monitor, which would wake for almost every call but for 10 ms of timer slack.
 * No other may have that slack: a thread naps for 3 us before it takes over a new goroutine. */
__attribute__((visibility("hidden"))) int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    static atomic_int started;
    static __typeof__(pthread_create) *create; /* looked up by the loading thread, which may hold the loader's lock for long */
    if (!create) create = dlsym(RTLD_DEFAULT, "pthread_create");
    if (++started != 2) return create(thread, attributes, run, argument);
    int slack = prctl(PR_GET_TIMERSLACK);
    prctl(PR_SET_TIMERSLACK, 10000000UL);
    int error = create(thread, attributes, run, argument);
    prctl(PR_SET_TIMERSLACK, (unsigned long)slack);
    return error;
}
