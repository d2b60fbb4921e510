//go:build !amd64

package goruntime

// ReturnAddresses finds none on this architecture.
func ReturnAddresses([]uintptr) {}
