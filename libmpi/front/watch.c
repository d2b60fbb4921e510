#include "watch.h"

#include <limits.h>

#include "front.h"

void covey_watch_request(int request, void (*tell)(void *, enum covey_request_event), void *state) {
    /* MPICH's ABI sets the high bit. */
    COVEY_IN_RUNTIME(covey_core_watch_request(request & INT_MAX, (uintptr_t)tell, (uintptr_t)state));
}

void covey_watch_attribute_value(void *value, void (*discard)(void *)) {
    if (covey_prepare_thread()) COVEY_IN_RUNTIME(covey_core_watch_value((uintptr_t)value, (uintptr_t)discard));
}
