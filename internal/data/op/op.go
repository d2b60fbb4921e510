// Package op holds reduction operations: the kernels, and which of them each predefined
// operation uses on each type. It imports internal/data/datatype and the base.
package op

import (
	"slices"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/fpenv"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// Func combines packed elements. Call it through Apply.
type Func interface {
	// Combine is Apply with only the starts of a and b, so that its arguments fit in registers.
	Combine(dst []byte, a, b *byte)
}

// Apply sets each element of dst to a op b, where a comes from the lower ranks. The three are
// equally long. Dst may be a or b, and nothing else is written.
func Apply(f Func, dst, a, b []byte) { f.Combine(dst, unsafe.SliceData(a), unsafe.SliceData(b)) }

// ApplyIn is Apply in the floating-point mode of the thread that asked for it, which need not be this one.
func ApplyIn(mode fpenv.Mode, f Func, dst, a, b []byte) {
	if mode == fpenv.Current() {
		Apply(f, dst, a, b)
	} else {
		mode.Run(func() { Apply(f, dst, a, b) })
	}
}

// Kernel is a Func on elements of a Go type.
type Kernel[T any] func(dst, a, b []T)

// Combine implements Func.
func (k Kernel[T]) Combine(dst []byte, a, b *byte) {
	var zero T
	n := uintptr(len(dst)) / max(unsafe.Sizeof(zero), 1)
	k(view[T](unsafe.SliceData(dst), n), view[T](a, n), view[T](b, n))
}

func view[T any](start *byte, n uintptr) []T { return unsafe.Slice((*T)(unsafe.Pointer(start)), n) }

// Predefined is one of the standard's operations.
type Predefined int

// The predefined operations. libmpi/libcovey/arithmetic.h has them in the same order.
const (
	OpSum Predefined = iota
	OpProd
	OpMin
	OpMax
	OpBand
	OpBor
	OpBxor
	OpLand
	OpLor
	OpLxor
	OpMinloc
	OpMaxloc
	predefinedCount
)

func (p Predefined) String() string {
	return "MPI_" + [...]string{
		"SUM", "PROD", "MIN", "MAX", "BAND", "BOR", "BXOR", "LAND", "LOR", "LXOR", "MINLOC", "MAXLOC",
	}[p]
}

// Table holds the kernel of each predefined operation on one type, or nil where it has none.
type Table [predefinedCount]Func

// CNumbers computes with the numbers that Go lacks, such as long double and 128-bit integers.
type CNumbers interface {
	// Kernel returns nil if the numbers of this kind and size have no such operation.
	Kernel(kind datatype.Kind, size int64, p Predefined) Func
	// Order returns nil if they have no order.
	Order(kind datatype.Kind, size int64) Order
}

// TableOf returns the kernels for a basic or pair type. As in other MPIs, the integers of Fortran
// and C's char take every operation that C's integers do.
func TableOf(t *datatype.Type, cNumbers CNumbers) *Table {
	var table Table
	switch t.Kind() {
	case datatype.Pair:
		return pairTable(t, cNumbers)
	case datatype.Logical:
		copy(table[OpLand:OpLxor+1], numberTable(datatype.Signed, t.Size(), cNumbers)[OpLand:])
	case datatype.Byte:
		copy(table[OpBand:OpBxor+1], integerTable[uint8]()[OpBand:])
	default:
		return numberTable(t.Kind(), t.Size(), cNumbers)
	}
	return &table
}

// InGo reports whether t is a number or a pair whose kernels are all this package's own. A direct call may use those.
func InGo(t *datatype.Type) bool {
	kind := t.Kind()
	if kind == datatype.Pair {
		return !slices.ContainsFunc(t.Parts(), func(p datatype.Part) bool { return orders[number{p.Type.Kind(), p.Type.Size()}] == nil })
	}
	if kind == datatype.Logical || kind == datatype.Byte {
		kind = datatype.Signed
	}
	return numbers[number{kind, t.Size()}] != nil
}

type number struct {
	kind datatype.Kind
	size int64
}

func numberTable(kind datatype.Kind, size int64, cNumbers CNumbers) *Table {
	if build := numbers[number{kind, size}]; build != nil {
		return build()
	}
	var table Table
	for p := range predefinedCount {
		table[p] = cNumbers.Kernel(kind, size, p)
	}
	return &table
}

var numbers = map[number]func() *Table{
	{datatype.Signed, 1}: integerTable[int8], {datatype.Unsigned, 1}: integerTable[uint8],
	{datatype.Signed, 2}: integerTable[int16], {datatype.Unsigned, 2}: integerTable[uint16],
	{datatype.Signed, 4}: integerTable[int32], {datatype.Unsigned, 4}: integerTable[uint32],
	{datatype.Signed, 8}: integerTable[int64], {datatype.Unsigned, 8}: integerTable[uint64],
	{datatype.Float, 4}: realTable[float32], {datatype.Complex, 8}: sumProdTable[complex64],
	{datatype.Float, 8}: realTable[float64], {datatype.Complex, 16}: sumProdTable[complex128],
}

func sumProdTable[T Number]() *Table {
	return &Table{OpSum: Kernel[T](Sum[T]), OpProd: Kernel[T](Prod[T])}
}

func realTable[T Real]() *Table {
	t := sumProdTable[T]()
	t[OpMin], t[OpMax] = Kernel[T](Min[T]), Kernel[T](Max[T])
	return t
}

func integerTable[T Integer]() *Table {
	t := realTable[T]()
	t[OpBand], t[OpBor], t[OpBxor] = Kernel[T](Band[T]), Kernel[T](Bor[T]), Kernel[T](Bxor[T])
	t[OpLand] = logical[T](func(a, b bool) bool { return a && b })
	t[OpLor] = logical[T](func(a, b bool) bool { return a || b })
	t[OpLxor] = logical[T](func(a, b bool) bool { return a != b })
	return t
}
