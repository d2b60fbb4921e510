// Package order tempts the compiler to move accesses across a StoreRelease.
package order

import (
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/goruntime"
)

// Around has a store that is overwritten later, and a load whose value is not needed until the end.
func Around(data *[2]uint32, word, other *uint32) uint32 {
	data[0] = 7
	before := data[1]
	goruntime.StoreRelease(word, 9)
	after := atomic.LoadUint32(other)
	data[0] = 8
	return after * before
}
