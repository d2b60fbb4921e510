package goruntime

// ReturnAddresses follows the frame pointers, and stores the return addresses that it finds, starting
// with its caller's. It takes nanoseconds. Into is not empty, and what is not needed of it is left alone.
//
//go:noescape
func ReturnAddresses(into []uintptr)
