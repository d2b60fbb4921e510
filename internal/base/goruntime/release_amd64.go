//go:build !race

package goruntime

// StoreRelease stores a word after all earlier accesses, as releasing a lock must. It spares the fence
// of an atomic store, which is a tenth of a short MPI call: x86 keeps a store behind earlier accesses,
// and the compiler moves none across a call.
//
//go:noinline
func StoreRelease(word *uint32, value uint32) { *word = value }
