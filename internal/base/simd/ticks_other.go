//go:build !amd64 && !arm64

package simd

import "time"

// Ticks reads a monotonic clock.
func Ticks() int64 { return int64(time.Since(epoch)) }

var epoch = time.Now()
