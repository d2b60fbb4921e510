package trace

import "github.com/covey-mpi/covey/internal/base/simd"

// ticks reads the time stamp counter.
func ticks() uint64 { return uint64(simd.Ticks()) }
