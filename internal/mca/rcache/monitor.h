#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uintptr_t start, end;
} covey_span;

/* covey_monitor_start returns the descriptor of a userfaultfd whose events a new thread reads, or -1. */
int covey_monitor_start(void);
/* covey_monitor_reads returns a word that changes before that thread takes events from the kernel. */
uint64_t *covey_monitor_reads(void);
/* covey_monitor_next returns the span whose pages were given back after the first *seen, and counts it. The span
   is empty if there is none, and everything if the caller has fallen too far behind. */
covey_span covey_monitor_next(uint64_t *seen);

bool covey_monitor_watch(int fd, covey_span);
/* covey_monitor_is_current reports false while a change to watched memory has an event that is yet to be read. */
bool covey_monitor_is_current(int fd);
