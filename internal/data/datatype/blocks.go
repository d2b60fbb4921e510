package datatype

import "unsafe"

// copyBlocks copies count evenly spaced blocks. For a short block a call to copy would cost
// several times as much as the copying.
func copyBlocks(dst, src unsafe.Pointer, count, size, dstStride, srcStride int) {
	switch {
	case size == 8:
		copyEach[[8]byte](dst, src, count, dstStride, srcStride)
	case size == 4:
		copyEach[[4]byte](dst, src, count, dstStride, srcStride)
	case size == 16:
		copyEach[[16]byte](dst, src, count, dstStride, srcStride)
	case size == 1:
		copyEach[[1]byte](dst, src, count, dstStride, srcStride)
	case size < 4:
		copyEnds[[2]byte](dst, src, count, size, dstStride, srcStride)
	case size < 8:
		copyEnds[[4]byte](dst, src, count, size, dstStride, srcStride)
	case size < 16:
		copyEnds[[8]byte](dst, src, count, size, dstStride, srcStride)
	case size <= 32:
		copyEnds[[16]byte](dst, src, count, size, dstStride, srcStride)
	default:
		for i := range count {
			copy(unsafe.Slice((*byte)(unsafe.Add(dst, i*dstStride)), size), unsafe.Slice((*byte)(unsafe.Add(src, i*srcStride)), size))
		}
	}
}

// copyEnds moves each block as a B at its start and a B at its end, which together cover it.
func copyEnds[B any](dst, src unsafe.Pointer, count, size, dstStride, srcStride int) {
	var end B
	last := size - int(unsafe.Sizeof(end))
	for to, from := 0, 0; count > 0; count, to, from = count-1, to+dstStride, from+srcStride {
		*(*B)(unsafe.Add(dst, to)) = *(*B)(unsafe.Add(src, from))
		*(*B)(unsafe.Add(dst, to+last)) = *(*B)(unsafe.Add(src, from+last))
	}
}

// copyEach moves blocks of a size that the compiler knows, and so without a call for each.
func copyEach[B any](dst, src unsafe.Pointer, count, dstStride, srcStride int) {
	to, from := 0, 0
	for ; count >= 4; count -= 4 {
		*(*B)(unsafe.Add(dst, to)) = *(*B)(unsafe.Add(src, from))
		*(*B)(unsafe.Add(dst, to+dstStride)) = *(*B)(unsafe.Add(src, from+srcStride))
		to, from = to+2*dstStride, from+2*srcStride
		*(*B)(unsafe.Add(dst, to)) = *(*B)(unsafe.Add(src, from))
		*(*B)(unsafe.Add(dst, to+dstStride)) = *(*B)(unsafe.Add(src, from+srcStride))
		to, from = to+2*dstStride, from+2*srcStride
	}
	for range count {
		*(*B)(unsafe.Add(dst, to)) = *(*B)(unsafe.Add(src, from))
		to, from = to+dstStride, from+srcStride
	}
}
