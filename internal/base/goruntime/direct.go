package goruntime

import "unsafe"

// A direct function is one that C can call as it would a C function, on its own stack and without
// entering Go's runtime. Neither it nor anything that it calls may allocate, use a map or a channel,
// defer, or store a pointer in the ordinary way, which needs the collector's write barrier. The
// collector does not see its stack, so all that it reads must be reachable from elsewhere.

// StoreRooted sets *slot to p with no write barrier, as a direct function must. The collector may then
// miss that the slot holds p, or held its old value. So something else must keep both alive for as
// long as they are in use.
func StoreRooted[T any](slot **T, p *T) {
	*(*uintptr)(unsafe.Pointer(slot)) = uintptr(unsafe.Pointer(p))
}

// CopyRooted is *to = *from on the terms of StoreRooted.
func CopyRooted[T any](to, from *T) {
	size := unsafe.Sizeof(*to)
	copy(unsafe.Slice((*byte)(unsafe.Pointer(to)), size), unsafe.Slice((*byte)(unsafe.Pointer(from)), size))
}

// Trampolines are the addresses of the assembly through which C calls a direct function.
type Trampolines struct {
	// Call is a C function of a Go func(*T) bool and its argument, and returns the bool. It stores its
	// stack pointer in the first word of the T. On a thread that has never entered Go, or near the end
	// of the stack on which it did, it returns false at once.
	Call uintptr
	// CallAnywhere works on any thread and stack, but only for a function that calls no assembly.
	CallAnywhere uintptr
	// Unwind is where a signal handler can send the thread, with the stored stack pointer, to make
	// either of those return false.
	Unwind uintptr
}
