//go:build !linux || portable

package goruntime

// Await runs f. Only the C library needs more.
func Await(f func()) { f() }
