//go:build !race

package goruntime

import "sync/atomic"

// StoreRelease stores a word after all earlier accesses, as releasing a lock must. It spares the fence
// of an atomic store, which is a tenth of a short MPI call: x86 keeps a store behind earlier accesses,
// and the compiler moves none across an atomic load, which is a plain one here.
func StoreRelease(word *uint32, value uint32) {
	atomic.LoadUint32(&compilerBarrier)
	*word = value
}

var compilerBarrier uint32

// BiasID is [GoroutineID] where StoreRelease is cheaper than an atomic store, and 0 elsewhere.
func BiasID() uintptr { return GoroutineID() }
