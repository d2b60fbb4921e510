package simd

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

var (
	hasAVX2   = cpu.X86.HasAVX2
	hasAVX512 = cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512DQ
)

// Combine sets the start of dst to a op b, and returns how many of the size bytes it has done.
// Dst may be a or b. Nothing need be aligned.
func Combine(k Kernel, dst, a, b unsafe.Pointer, size int) int {
	switch {
	case hasAVX512 && size >= 64:
		return combineAVX512(k, dst, a, b, size&^63)
	case hasAVX2 && size >= 32:
		return combineAVX2(k, dst, a, b, size&^31)
	}
	return 0
}

// Gather packs blocks of a size that lie stride bytes apart, and returns how many of count it has
// done. It reads nothing between them.
func Gather(dst, src unsafe.Pointer, count, size, stride int) int {
	if !hasAVX2 || count < 16 {
		return 0
	}
	return gatherAVX2(size, dst, src, stride, count&^15)
}

// Move copies the start of src to dst, which is no shorter, and returns how many bytes it has done.
// It zeroes one byte in each cache line of src that it has read, so that this core owns the line alone.
func Move(dst, src []byte) int {
	if !hasAVX2 || len(src) < 64 {
		return 0
	}
	return moveAVX2(&dst[:len(src)][0], &src[0], len(src)&^63)
}

// The last argument of these is a positive multiple of their vector step. They return it, or 0 if they
// have no kernel for the operation or the size.

//go:noescape
func combineAVX2(k Kernel, dst, a, b unsafe.Pointer, size int) int

//go:noescape
func combineAVX512(k Kernel, dst, a, b unsafe.Pointer, size int) int

//go:noescape
func gatherAVX2(size int, dst, src unsafe.Pointer, stride, count int) int

//go:noescape
func moveAVX2(dst, src *byte, size int) int

// Prefetch starts to bring a cache line to this core for writing, and does not wait for it.
//
//go:noescape
func Prefetch(address unsafe.Pointer)

// Copy is copy, for slices that do not overlap. With byString it uses the processor's
// string instruction for a copy that is long enough for that to be worth starting.
func Copy(dst, src []byte, byString bool) {
	if len(src) >= LeastString && byString {
		copyString(dst, src)
	} else {
		copy(dst, src)
	}
}

func copyString(dst, src []byte) {
	moveString(unsafe.SliceData(dst), unsafe.SliceData(src), min(len(dst), len(src)))
}

//go:noescape
func moveString(dst, src *byte, size int)
