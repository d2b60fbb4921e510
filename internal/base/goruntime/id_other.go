//go:build !amd64 && !arm64

package goruntime

import (
	"fmt"
	"runtime"
)

// GoroutineID returns the number of this goroutine, which takes microseconds to find.
func GoroutineID() (id uintptr) {
	var head [32]byte
	_, _ = fmt.Sscanf(string(head[:runtime.Stack(head[:], false)]), "goroutine %d", &id) // a trace always starts so
	return id
}
