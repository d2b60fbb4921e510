package sm

import (
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/base/simd"
)

// This file implements btl.SingleCopy with the kernel's cross-memory attach.

// Ranks that exchange long messages have no time for the other's copy, so one copy by the kernel may beat
// two of their own. The slower way is tried once in retryEvery times, to keep its cost up to date.
const (
	minExchanged = 512 << 10
	retryEvery   = 64
)

func (e *endpoint) SuitsExchange(size int64) bool {
	m := e.module
	if size < minExchanged || m.tuning != tuneByTiming {
		return size >= minExchanged && m.tuning == tuneForIntel
	}
	m.exchanges++
	return m.fragmentCost > 0 && (m.kernelCost/2 < m.fragmentCost) != (m.exchanges%retryEvery == 0)
}

func (*endpoint) Expose(b []byte) uint64 { return shm.Address(b) }

func (e *endpoint) Copy(dst []byte, exposed uint64, offset int64) error {
	start := simd.Ticks()
	err := shm.ReadProcess(e.pid, dst, exposed+uint64(offset))
	if len(dst) >= minExchanged {
		e.module.kernelCost = costOf(simd.Ticks()-start, len(dst))
	}
	return err
}

func (e *endpoint) Store(src []byte, exposed uint64, offset int64) error {
	return shm.WriteProcess(e.pid, src, exposed+uint64(offset))
}
