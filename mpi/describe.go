package mpi

import (
	"reflect"
	"runtime"
	"strings"
	"sync"

	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// describer is the core.Describer of a call on elements of type T. Its value is the call's
// reduction, or nil. Making one does not allocate.
type describer[T any] Op[T]

// elements returns the describer of a call that has no reduction.
func elements[T any]() core.Describer { return describer[T](nil) }

func (f describer[T]) Describe(*coll.Blocks) core.Types {
	t := typeOf(reflect.TypeFor[T]())
	types := core.Types{Send: t, Recv: t}
	if f != nil {
		types.Op = opNames[strings.TrimSuffix(runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name(), "[...]")]
	}
	return types
}

// opNames has the names that a C rank gives to the same operations. Two functions of the
// program's own may well do the same, so they have none.
var opNames = func() map[string]string {
	names, prefix := map[string]string{}, reflect.TypeFor[Comm]().PkgPath()+"."
	for name, p := range map[string]op.Predefined{
		"Sum": op.OpSum, "Prod": op.OpProd, "Min": op.OpMin, "Max": op.OpMax,
		"BitAnd": op.OpBand, "BitOr": op.OpBor, "BitXor": op.OpBxor, "And": op.OpLand, "Or": op.OpLor,
	} {
		names[prefix+name] = p.String()
	}
	return names
}()

// knownTypes caches typeOf.
var knownTypes sync.Map

func typeOf(t reflect.Type) core.Type {
	known, ok := knownTypes.Load(t)
	if !ok {
		known, _ = knownTypes.LoadOrStore(t, core.Type{Layout: layoutOf(t), Name: t.String()})
	}
	return known.(core.Type)
}

// layoutOf describes a type that holds no pointers. Padding travels too, as bytes.
func layoutOf(t reflect.Type) *datatype.Type {
	switch t.Kind() {
	case reflect.Array, reflect.Struct:
		layout, _ := datatype.Indexed(blocksOf(t)) // the size of a Go type does not overflow
		return layout
	case reflect.Uint8: // in a message it is raw data, which matches any type
		return datatype.Basic(datatype.Byte, 1, 1)
	default:
		return datatype.Basic(kindOf(t), int64(t.Size()), 1)
	}
}

// kindOf says how to compute with a Go type.
func kindOf(t reflect.Type) datatype.Kind {
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		return datatype.Signed
	case zero.CanUint():
		return datatype.Unsigned
	case zero.CanFloat():
		return datatype.Float
	case zero.CanComplex():
		return datatype.Complex
	case t.Kind() == reflect.Bool:
		return datatype.Logical
	}
	return datatype.Opaque
}

func blocksOf(t reflect.Type) (blocks []datatype.Block) {
	if t.Kind() == reflect.Array {
		return []datatype.Block{{Length: int64(t.Len()), Type: typeOf(t.Elem()).Layout}}
	}
	var end uintptr
	padTo := func(offset uintptr) {
		blocks = append(blocks, datatype.Block{Displacement: int64(end), Length: int64(offset - end), Type: typeOf(reflect.TypeFor[byte]()).Layout})
	}
	for field := range t.Fields() {
		padTo(field.Offset)
		blocks = append(blocks, datatype.Block{Displacement: int64(field.Offset), Length: 1, Type: typeOf(field.Type).Layout})
		end = field.Offset + field.Type.Size()
	}
	padTo(t.Size())
	return blocks
}
