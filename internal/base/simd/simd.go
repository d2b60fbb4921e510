// Package simd holds the vector kernels of reductions, packing and copying. Each does as much of its
// job as whole vectors cover, and none where the processor has no such instructions; its caller's
// portable loop does the rest, with the same result. It imports nothing of Covey's.
package simd

//go:generate go run -C gen . -out ../kernels_amd64.s

// Kernel names an operation on a type by three characters. The operation is one of + * < > & | ^,
// where < is Go's min and > its max. The class is f for floats, u for unsigned integers that are
// compared, and i for other integers. The size is in bytes, and is 1 for a bitwise operation.
type Kernel uint32

// KernelOf returns the name of a kernel, which need not exist.
func KernelOf(operation, class byte, size uintptr) Kernel {
	return Kernel(operation)<<16 | Kernel(class)<<8 | Kernel(size)
}

// LeastString is the shortest copy for which Copy may use the string instruction.
const LeastString = 2 << 10
