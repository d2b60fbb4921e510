//go:build !amd64 || race

package goruntime

import "sync/atomic"

// StoreRelease stores a word after all earlier accesses, as releasing a lock must.
func StoreRelease(word *uint32, value uint32) { atomic.StoreUint32(word, value) }

// BiasID is [GoroutineID] where StoreRelease is cheaper than an atomic store, and 0 elsewhere.
func BiasID() uintptr { return 0 }
