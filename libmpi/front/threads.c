/* Knows which threads have entered the core, so that deadlock detection can count those that are in a call. */
#include <pthread.h>
#include <sys/queue.h>

#include "front.h"

_Thread_local uint64_t covey_current;

static _Thread_local struct thread {
    const uint64_t *current;
    LIST_ENTRY(thread) link;
} self;
static LIST_HEAD(, thread) threads;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void covey_list_thread(void) {
    pthread_mutex_lock(&lock);
    self.current = &covey_current;
    LIST_INSERT_HEAD(&threads, &self, link);
    pthread_mutex_unlock(&lock);
}

void covey_unlist_thread(void) {
    pthread_mutex_lock(&lock);
    LIST_REMOVE(&self, link);
    pthread_mutex_unlock(&lock);
}

uint64_t covey_own_call(void) { return covey_current; }

int covey_count_calls(void) {
    int count = 0;
    struct thread *thread;
    pthread_mutex_lock(&lock);
    LIST_FOREACH(thread, &threads, link) count += __atomic_load_n(thread->current, __ATOMIC_RELAXED) != 0;
    pthread_mutex_unlock(&lock);
    return count;
}
