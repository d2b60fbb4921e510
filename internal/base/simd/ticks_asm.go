//go:build amd64 || arm64

package simd

// Ticks reads a clock of unknown rate, which needs nothing of Go's runtime.
func Ticks() int64
