/* What the Fortran library needs beyond MPI's functions. The callbacks may run on any thread, under
 * a lock of the core's, and must not call MPI. */
#pragma once

#include <stdint.h>

#pragma GCC visibility push(default)

enum covey_request_event {
    COVEY_REQUEST_STARTS,    /* only a persistent one */
    COVEY_REQUEST_COMPLETED, /* before any call can see that, and even if the request has been freed */
    COVEY_REQUEST_ENDED,     /* the last event */
};

/* Reports the events of a request that this thread has just made, given its integer in any ABI. */
void covey_watch_request(int request, void (*tell)(void *state, enum covey_request_event event), void *state);

/* Calls discard when the last attribute with this value is deleted. A null function cancels that. */
void covey_watch_attribute_value(void *value, void (*discard)(void *value));

#pragma GCC visibility pop
