//go:build !amd64

package simd

import (
	"unsafe"
)

// Combine does nothing here.
func Combine(_ Kernel, _, _, _ unsafe.Pointer, _ int) int { return 0 }

// Gather does nothing here.
func Gather(_, _ unsafe.Pointer, _, _, _ int) int { return 0 }

// Move does nothing here.
func Move(_, _ []byte) int { return 0 }

// Prefetch does nothing here.
func Prefetch(unsafe.Pointer) {}

// Copy is copy here.
func Copy(dst, src []byte, _ bool) { copy(dst, src) }
