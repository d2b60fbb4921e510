//go:build amd64 || arm64

package goruntime

// GoroutineID returns the address of the runtime's record of this goroutine, which never moves.
// A later goroutine may have the same. A C thread keeps one goroutine for all its calls.
func GoroutineID() uintptr
