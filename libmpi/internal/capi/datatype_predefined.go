package capi

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
)

// namedTypes is indexed by a handle's distance from MPI_DATATYPE_NULL.
var namedTypes [256]*dataType

func definePredefinedTypes() {
	define := func(t *datatype.Type, handles ...handle) {
		kernels := op.TableOf(t, host)
		for _, h := range handles {
			named := &dataType{Type: t, handle: h, kernels: kernels, recipe: &recipe{combiner: abiCombinerNamed}, predefined: true}
			named.commit()
			named.name = typeNames[h]
			namedTypes[h-abiDatatypeNull] = named
		}
	}
	const long = int64(unsafe.Sizeof(uintptr(0)))
	basic := func(kind datatype.Kind, size int64, handles ...handle) {
		align := size
		if kind == datatype.Complex {
			align /= 2
		}
		if long == 4 {
			align = min(align, 4) // as on 386
		}
		define(datatype.Basic(kind, size, align), handles...)
	}
	basic(datatype.Opaque, 1, abiPacked, abiCharacter)
	basic(datatype.Byte, 1, abiByte)
	char := datatype.Unsigned // as on Linux for arm, POWER, RISC-V and s390x
	if slices.Contains([]string{"amd64", "386", "loong64"}, runtime.GOARCH) {
		char = datatype.Signed
	}
	basic(char, 1, abiChar)
	basic(datatype.Signed, 1, abiSignedChar, abiInt8T, abiInteger1)
	basic(datatype.Signed, 2, abiShort, abiInt16T, abiInteger2)
	basic(datatype.Signed, 4, abiInt, abiInt32T, abiInteger, abiInteger4)
	basic(datatype.Signed, 8, abiLongLong, abiInt64T, abiInteger8, abiCount, abiOffset)
	basic(datatype.Signed, 16, abiInteger16)
	basic(datatype.Unsigned, 1, abiUnsignedChar, abiUint8T)
	basic(datatype.Unsigned, 2, abiUnsignedShort, abiUint16T)
	basic(datatype.Unsigned, 4, abiUnsigned, abiUint32T)
	basic(datatype.Unsigned, 8, abiUnsignedLongLong, abiUint64T)
	basic(datatype.Logical, 1, abiCBool, abiCxxBool, abiLogical1)
	basic(datatype.Logical, 2, abiLogical2)
	basic(datatype.Logical, 4, abiLogical, abiLogical4)
	basic(datatype.Logical, 8, abiLogical8)
	basic(datatype.Logical, 16, abiLogical16)
	basic(datatype.Float, 2, abiReal2)
	basic(datatype.BFloat, 2, abiBfloat16)
	basic(datatype.Float, 4, abiFloat, abiReal, abiReal4)
	basic(datatype.Float, 8, abiDouble, abiDoublePrecision, abiReal8)
	basic(datatype.Float, 16, abiReal16)
	basic(datatype.Complex, 4, abiComplex4)
	basic(datatype.Complex, 8, abiCFloatComplex, abiCxxFloatComplex, abiComplex, abiComplex8)
	basic(datatype.Complex, 16, abiCDoubleComplex, abiCxxDoubleComplex, abiDoubleComplex, abiComplex16)
	basic(datatype.Complex, 32, abiComplex32)
	define(datatype.Basic(datatype.Opaque, 4, 4).WithExternalSize(2), abiWchar)
	define(datatype.Basic(datatype.Signed, long, long).WithExternalSize(4), abiLong)
	define(datatype.Basic(datatype.Unsigned, long, long).WithExternalSize(4), abiUnsignedLong)
	define(datatype.Basic(datatype.Signed, long, long).WithExternalSize(8), abiAint)
	size, align := host.LongDouble()
	define(datatype.Basic(datatype.Extended, size, align).WithExternalSize(16), abiLongDouble)
	define(datatype.Basic(datatype.ExtendedComplex, 2*size, align).WithExternalSize(32), abiCLongDoubleComplex, abiCxxLongDoubleComplex)
	define(datatype.PairOf(namedType(abiComplex).Type, namedType(abiComplex).Type), abi2complex)
	define(datatype.PairOf(namedType(abiDoubleComplex).Type, namedType(abiDoubleComplex).Type), abi2doubleComplex)
	for parts, pair := range namedPairs {
		define(datatype.PairOf(namedType(parts[0]).Type, namedType(parts[1]).Type), pair)
	}
}

// namedPairs has the pair type of a value and an index.
var namedPairs = map[[2]handle]handle{
	{abiFloat, abiInt}: abiFloatInt, {abiDouble, abiInt}: abiDoubleInt, {abiLong, abiInt}: abiLongInt,
	{abiShort, abiInt}: abiShortInt, {abiLongDouble, abiInt}: abiLongDoubleInt, {abiInt, abiInt}: abi2int,
	{abiReal, abiReal}: abi2real, {abiDoublePrecision, abiDoublePrecision}: abi2doublePrecision, {abiInteger, abiInteger}: abi2integer,
}

func namedType(h handle) *dataType {
	if index := h - abiDatatypeNull; index < handle(len(namedTypes)) {
		return namedTypes[index]
	}
	return nil
}

// unnamedTypes has the predefined types that a call returns, by its combiner and arguments. Nobody
// frees them, so each is made once.
var unnamedTypes = struct {
	sync.Mutex
	handles map[[3]int]handle
}{handles: map[[3]int]handle{}}

func unnamedType(key [3]int, layout *datatype.Type, r *recipe, out *handle) error {
	unnamedTypes.Lock()
	defer unnamedTypes.Unlock()
	*out = unnamedTypes.handles[key]
	if *out != 0 {
		return nil
	}
	t := &dataType{Type: layout, kernels: op.TableOf(layout, host), recipe: r, predefined: true}
	t.commit()
	if err := t.publish(out); err != nil {
		return err
	}
	unnamedTypes.handles[key] = *out
	return nil
}

// mpiTypeGetValueIndex offers only the named pairs, as MPICH does: mpi4py cannot decode another.
func (*call) mpiTypeGetValueIndex(value, index *dataType, out *handle) error {
	return store(out, cmp.Or(namedPairs[[2]handle{value.handle, index.handle}], abiDatatypeNull))
}

// fortranKind is a type with the decimal precision and exponent range that Fortran reports for it.
type fortranKind struct {
	precision, exponents int
	handle               handle
}

var (
	integerKinds = []fortranKind{{0, 2, abiInteger1}, {0, 4, abiInteger2}, {0, 9, abiInteger4}, {0, 18, abiInteger8}, {0, 38, abiInteger16}}
	// Where long double is no x87 number it is the quadruple, and so has the same layout as the last.
	realKinds    = []fortranKind{{6, 37, abiReal4}, {15, 307, abiReal8}, {18, 4931, abiLongDouble}, {33, 4931, abiReal16}}
	complexKinds = []fortranKind{{6, 37, abiComplex8}, {15, 307, abiComplex16}, {18, 4931, abiCLongDoubleComplex}, {33, 4931, abiComplex32}}
)

func (*call) mpiTypeCreateF90Integer(r int, out *handle) error {
	return fortranType(integerKinds, abiUndefined, r, &recipe{combiner: abiCombinerF90Integer, integers: []int32{int32(r)}}, out)
}

func (*call) mpiTypeCreateF90Real(p, r int, out *handle) error {
	return fortranType(realKinds, p, r, &recipe{combiner: abiCombinerF90Real, integers: []int32{int32(p), int32(r)}}, out)
}

func (*call) mpiTypeCreateF90Complex(p, r int, out *handle) error {
	return fortranType(complexKinds, p, r, &recipe{combiner: abiCombinerF90Complex, integers: []int32{int32(p), int32(r)}}, out)
}

// fortranType picks the first kind that is good enough. MPI_UNDEFINED is negative, and so asks for nothing.
func fortranType(kinds []fortranKind, p, r int, how *recipe, out *handle) error {
	i := slices.IndexFunc(kinds, func(k fortranKind) bool { return p <= k.precision && r <= k.exponents })
	switch {
	case p == abiUndefined && r == abiUndefined:
		return errs.New(errs.Arg, "the precision or the range must be other than MPI_UNDEFINED")
	case i < 0:
		return errs.New(errs.Arg, "no Fortran kind has the precision and range %v", how.integers)
	}
	return unnamedType([3]int{int(how.combiner), p, r}, namedType(kinds[i].handle).Type, how, out)
}

var sizedTypes = map[int][]handle{
	abiTypeclassInteger: {abiInteger1, abiInteger2, abiInteger4, abiInteger8, abiInteger16},
	abiTypeclassReal:    {abiReal2, abiReal4, abiReal8, abiReal16},
	abiTypeclassComplex: {abiComplex4, abiComplex8, abiComplex16, abiComplex32},
	abiTypeclassLogical: {abiLogical1, abiLogical2, abiLogical4, abiLogical8, abiLogical16},
}

func (c *call) mpiTypeMatchSize(class, size int, out *handle) error {
	handles := sizedTypes[class]
	switch i := slices.IndexFunc(handles, func(h handle) bool { return namedType(h).Size() == int64(size) }); {
	case handles == nil:
		c.fail(errs.Arg, 0, "is %d, which is no type class", class)
	case i < 0:
		c.fail(errs.Arg, 1, "is %d, and no type of the class has that size", size)
	default:
		*out = handles[i]
	}
	return c.err
}
