//go:build cgo

package goruntime

import "unsafe"

// CallC calls a C function of one pointer that returns an int, in a few nanoseconds where cgo takes tens.
// The scheduler is not told, so the function must not wait for anything or call Go, and a collection
// waits until it has returned. A direct function may use it too.
//
//go:linkname CallC runtime.asmcgocall
//go:noescape
func CallC(function, argument unsafe.Pointer) int32
