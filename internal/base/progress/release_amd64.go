//go:build !race

package progress

// release clears a lock's word without the fence of an atomic store, which is a tenth of a short
// call. x86 keeps a store behind earlier accesses, and the compiler moves none across a call.
//
//go:noinline
func release(word *uint32) { *word = 0 }
