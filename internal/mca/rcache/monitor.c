//go:build (verbs || ucx) && cgo

/* A call that gives back watched pages waits until its event has been read. That call may be the collector's, or
   malloc's, so the reader is a thread that neither runs Go nor allocates. */
#include "monitor.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HISTORY = 1024 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards these two, from before a read until it is recorded */
static covey_span history[HISTORY];
static uint64_t recorded;

static uint64_t reads;
static covey_span sentinel; /* a watched page that nothing uses */

uint64_t *covey_monitor_reads(void) { return &reads; }

static void *read_events(void *argument) {
    struct pollfd watched = {(int)(intptr_t)argument, POLLIN, 0};
    while (poll(&watched, 1, -1) < 0 || watched.revents == POLLIN) {
        struct uffd_msg e;
        pthread_mutex_lock(&lock);
        __atomic_add_fetch(&reads, 1, __ATOMIC_SEQ_CST);
        if (read(watched.fd, &e, sizeof e) == sizeof e)
            history[recorded++ % HISTORY] = e.event == UFFD_EVENT_REMAP ? (covey_span){e.arg.remap.from, e.arg.remap.from + e.arg.remap.len}
                                                                       : (covey_span){e.arg.remove.start, e.arg.remove.end};
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

covey_span covey_monitor_next(uint64_t *seen) {
    covey_span span = {0, 0};
    pthread_mutex_lock(&lock);
    if (recorded - *seen > HISTORY) {
        span.end = UINTPTR_MAX;
        *seen = recorded;
    } else if (*seen < recorded) {
        span = history[(*seen)++ % HISTORY];
    }
    pthread_mutex_unlock(&lock);
    return span;
}

/* Kernel headers from before Linux 5.11 lack what this needs. */
#ifdef UFFD_USER_MODE_ONLY

static struct uffdio_range range_of(covey_span span) { return (struct uffdio_range){span.start, span.end - span.start}; }

/* No page is ever write-protected, so this mode brings events and no faults. */
bool covey_monitor_watch(int fd, covey_span span) {
    return ioctl(fd, UFFDIO_REGISTER, &(struct uffdio_register){.range = range_of(span), .mode = UFFDIO_REGISTER_MODE_WP}) == 0;
}

/* The kernel refuses this call from before it unmaps watched memory until the event has been read. */
bool covey_monitor_is_current(int fd) {
    return ioctl(fd, UFFDIO_WRITEPROTECT, &(struct uffdio_writeprotect){.range = range_of(sentinel)}) == 0;
}

/* The thread takes no signal of the program's. In a C program the caller's mask sees to that already, and is the
   one by which the deadlock detector knows the library's threads. */
static bool start_thread(int fd) {
    sigset_t all, own;
    pthread_t thread;
    pthread_attr_t attributes; /* libcovey/runtime.c sets the stack's size in them */
    pthread_attr_init(&attributes);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, NULL, &own);
    if (!sigismember(&own, SIGUSR1)) pthread_sigmask(SIG_SETMASK, &all, NULL);
    bool started = pthread_create(&thread, &attributes, read_events, (void *)(intptr_t)fd) == 0;
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

/* Any user may have a descriptor for faults in user mode only. */
int covey_monitor_start(void) {
    int fd = syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    if (fd < 0) return -1;
    struct uffdio_api api = {.api = UFFD_API, .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP};
    sentinel.start = (uintptr_t)mmap(NULL, getpagesize(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sentinel.end = sentinel.start + getpagesize();
    if (ioctl(fd, UFFDIO_API, &api) == 0 && covey_monitor_watch(fd, sentinel) && covey_monitor_is_current(fd) && start_thread(fd)) return fd;
    close(fd);
    return -1;
}

#else

bool covey_monitor_watch(int fd, covey_span span) { return (void)fd, (void)span, false; }
bool covey_monitor_is_current(int fd) { return (void)fd, false; }
int covey_monitor_start(void) { return (void)read_events, (void)sentinel, -1; }

#endif
