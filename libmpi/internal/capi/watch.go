package capi

// This file tells the Fortran library what no function of MPI does: when it may copy back or free
// memory of its own. libmpi/front/watch.h has C's side.

import (
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/request"
)

// The events of a request, in the order of enum covey_request_event.
const (
	requestStarts = iota
	requestCompleted
	requestEnded
)

// WatchRequest has a C function told of each event of a request that this thread has just made.
// The function may run on any thread, under the rank's lock.
func WatchRequest(h, function, state uintptr) {
	tell := func(event uintptr) { host.Invoke(function, [6]uintptr{state, event}) }
	var users atomic.Int32 // the operation in flight, and the handle of a persistent request
	release := func() {
		if users.Add(-1) == 0 {
			tell(requestEnded)
		}
	}
	watch := func(operation request.Ref) {
		users.Add(1)
		operation.OnCompletion(func() {
			tell(requestCompleted)
			release()
		})
	}
	t := trackedBy(handle(h))
	if t.active() {
		watch(t.ref)
		return
	}
	users.Add(1)
	t.direct = nil // a direct call would not go through start
	start, free := t.start, t.free
	t.start = func() (request.Ref, error) {
		tell(requestStarts)
		operation, err := start()
		if err == nil {
			watch(operation)
		}
		return operation, err
	}
	t.free = func() error {
		release()
		return free()
	}
}

// watchedValue counts the attributes that have one value.
type watchedValue struct {
	attributes int
	discard    uintptr
}

// watchedValues is guarded by labelsMu.
var watchedValues = map[uintptr]*watchedValue{}

// WatchAttributeValue has a C function called with value when the last attribute that has it is
// deleted. A zero function cancels that.
func WatchAttributeValue(value, discard uintptr) {
	labelsMu.Lock()
	defer labelsMu.Unlock()
	if discard == 0 {
		delete(watchedValues, value)
		return
	}
	watchedValues[value] = &watchedValue{discard: discard}
}

// holdValue changes the count of a value's attributes, and never discards it. It needs labelsMu.
func holdValue(value uintptr, change int) {
	if w := watchedValues[value]; w != nil {
		w.attributes += change
	}
}

// releaseValue notes that an attribute has been deleted. It needs labelsMu.
func releaseValue(value uintptr) {
	holdValue(value, -1)
	if w := watchedValues[value]; w != nil && w.attributes == 0 {
		delete(watchedValues, value)
		host.Invoke(w.discard, [6]uintptr{value})
	}
}
