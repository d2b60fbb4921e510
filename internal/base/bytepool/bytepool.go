// Package bytepool recycles byte slices, so that a steady flow of messages allocates nothing.
// It imports only the standard library.
package bytepool

import "math/bits"

const (
	minShift = 6        // the smallest slice holds 64 bytes
	maxIdle  = 64 << 20 // bytes kept for reuse; the collector takes the rest
)

// Pool keeps free slices by capacity, in powers of two. The zero value is ready. It is not
// safe for concurrent use: unlike sync.Pool, it relies on its owner's lock and survives a
// collection.
type Pool struct {
	free [bits.UintSize][][]byte
	idle int
}

// Get returns n bytes of unspecified content.
func (p *Pool) Get(n int) []byte {
	if n == 0 {
		return nil
	}
	if n > maxIdle {
		return make([]byte, n)
	}
	shift := max(bits.Len(uint(n-1)), minShift)
	free := p.free[shift]
	if len(free) == 0 {
		return make([]byte, n, 1<<shift)
	}
	last := len(free) - 1
	b := free[last]
	free[last] = nil
	p.free[shift] = free[:last]
	p.idle -= cap(b)
	return b[:n]
}

// Put takes back a slice that came from Get.
func (p *Pool) Put(b []byte) {
	if cap(b) == 0 || cap(b) > maxIdle-p.idle {
		return
	}
	shift := bits.Len(uint(cap(b) - 1))
	p.free[shift] = append(p.free[shift], b)
	p.idle += cap(b)
}
