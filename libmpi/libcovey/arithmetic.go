package main

// #include "arithmetic.h"
import "C"

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
)

func (host) Kernel(kind datatype.Kind, size int64, p op.Predefined) op.Func {
	number, operation := C.covey_find_number(uint32(kind), C.size_t(size)), uint32(p)
	if number == nil || operation > number.last {
		return nil
	}
	return op.Kernel[byte](func(dst, a, b []byte) {
		C.covey_combine(number, operation, chars(dst), chars(a), chars(b), C.size_t(len(dst)))
	})
}

func (host) Order(kind datatype.Kind, size int64) op.Order {
	number := C.covey_find_number(uint32(kind), C.size_t(size))
	if number == nil || number.compare == nil {
		return nil
	}
	return func(a, b []byte) int { return int(C.covey_compare(number, chars(a), chars(b))) }
}

func chars(b []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(b))) }
