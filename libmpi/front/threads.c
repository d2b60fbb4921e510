/* Knows which threads have entered the core, so that deadlock detection can count those that are in a call. */
#include <pthread.h>
#include <sys/queue.h>

#include "front.h"

_Thread_local struct covey_caller covey_caller;

static _Thread_local struct thread {
    const uint64_t *current;
    LIST_ENTRY(thread) link;
} self;
static LIST_HEAD(, thread) threads;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void covey_list_thread(void) {
    pthread_mutex_lock(&lock);
    self.current = &covey_caller.call;
    LIST_INSERT_HEAD(&threads, &self, link);
    pthread_mutex_unlock(&lock);
}

void covey_unlist_thread(void) {
    pthread_mutex_lock(&lock);
    LIST_REMOVE(&self, link);
    pthread_mutex_unlock(&lock);
}

struct covey_caller *covey_own_caller(void) { return &covey_caller; }

int covey_take_spawn_codes(void) {
    int count = covey_caller.spawn_codes;
    covey_caller.spawn_codes = 0;
    return count;
}

int covey_count_calls(void) {
    int count = 0;
    struct thread *thread;
    pthread_mutex_lock(&lock);
    LIST_FOREACH(thread, &threads, link) count += __atomic_load_n(thread->current, __ATOMIC_RELAXED) != 0;
    pthread_mutex_unlock(&lock);
    return count;
}
