// Package datatype describes where data lies in memory, and copies it to and from a packed
// stream of bytes. A constructor compiles a type to runs (run.go, compile.go), which a cursor copies
// (cursor.go) and Pieces lists (pieces.go). It imports only the base and the accelerator framework.
package datatype

import "github.com/covey-mpi/covey/internal/mca/accelerator"

// Kind says how to compute with a basic type.
type Kind uint8

// The kinds. A kind and a size identify a basic type's arithmetic. libmpi/libcovey/arithmetic.h repeats some.
const (
	Opaque          Kind = iota // no arithmetic: characters, packed data, Go structs
	Signed                      // two's complement integer
	Unsigned                    // unsigned integer
	Float                       // IEEE 754 binary number
	Extended                    // C's long double
	Complex                     // two Floats
	ExtendedComplex             // two Extendeds
	Logical                     // an integer that is true or false
	Byte                        // eight bits, for bitwise operations
	BFloat                      // the upper half of a 4-byte Float
	Pair                        // a value and an index, for MINLOC and MAXLOC
	Derived                     // made by a constructor
)

// Type is a layout of basic elements. It never changes, so anything may keep it.
type Type struct {
	measures
	kind    Kind
	dense   bool // any number of instances is one contiguous block, in order
	runs    []run
	parts   []Part              // the type signature
	element *Type               // what Element returns for a derived type
	device  *accelerator.Device // set only in the layout of a buffer in GPU memory
}

// measures are the sizes and bounds of one instance of a type.
type measures struct {
	size int64 // bytes of data
	// bounds place one instance after another; data spans just the bytes that it touches.
	bounds, data span
	resized      bool // the bounds are explicit; in a type that contains this one, they override implicit bounds
	align        int64
	elements     int64 // basic elements
	external     int64 // bytes in external32
}

// Part is a part of a type's signature: Count instances of Type.
type Part struct {
	Count int64
	Type  *Type
}

type span struct{ low, high int64 }

// Basic returns a type of one element.
func Basic(kind Kind, size, align int64) *Type {
	t := &Type{kind: kind, dense: true, measures: measures{size: size, bounds: span{0, size}, data: span{0, size}, align: align, external: size}}
	if size > 0 {
		t.runs, t.elements = []run{{count: 1, size: size}}, 1
	}
	return t
}

// WithExternalSize returns a basic type like t that has this size in external32.
func (t *Type) WithExternalSize(size int64) *Type {
	like := *t
	like.external = size
	return &like
}

// PairOf returns the layout of a C struct of a value and an index.
func PairOf(value, index *Type) *Type {
	t, err := Struct([]Block{{0, 1, value}, {roundUp(value.size, index.align), 1, index}})
	if err != nil {
		panic(err) // two basic types cannot overflow
	}
	t.kind = Pair
	return t
}

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

// Kind returns how to compute with t.
func (t *Type) Kind() Kind { return t.kind }

// Size returns the bytes of data in one instance.
func (t *Type) Size() int64 { return t.size }

// Extent returns the lower bound, and the distance from one instance to the next.
func (t *Type) Extent() (lower, extent int64) { return t.bounds.low, t.extent() }

func (m *measures) extent() int64 { return m.bounds.high - m.bounds.low }

// TrueExtent returns the offset of the first byte that an instance touches, and the distance
// from there to past the last.
func (t *Type) TrueExtent() (lower, extent int64) { return t.data.low, t.data.high - t.data.low }

// Dense reports whether any number of instances lie in memory just as they are packed.
func (t *Type) Dense() bool { return t.dense }

// Align returns the alignment that C gives the most demanding element.
func (t *Type) Align() int64 { return t.align }

// Parts returns what t is made of, in order, or nil for a basic type. The caller must not change it.
func (t *Type) Parts() []Part { return t.parts }
