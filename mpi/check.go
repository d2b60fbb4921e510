package mpi

import (
	"reflect"
	"runtime"
	"strings"
	"sync"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/tools/check"
)

// checked returns what takes the place of the core under mpirun --check, in a call on elements of
// type T. It is nil in any other job, and for a T that the call will refuse.
func checked[T any](c *Comm) *check.Call {
	rank := check.Of(c.core().Instance())
	if rank == nil || checkElement[T]() != nil {
		return nil
	}
	t := typeOf(reflect.TypeFor[T]())
	return rank.Call(c.core(), check.Types{Out: t, In: t})
}

// messenger is checked or else the core, for calls that can spare a nanosecond.
func messenger[T any](c *Comm) check.Messenger {
	if k := checked[T](c); k != nil {
		return k
	}
	return c.core()
}

// checkedWith is checked for a collective call, whose reduction may be nil.
func checkedWith[T any](c *Comm, f Op[T]) *check.Call {
	k := checked[T](c)
	if k != nil && f != nil {
		k.Op = opNames[strings.TrimSuffix(runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name(), "[...]")]
	}
	return k
}

// run makes a collective call through k, or through the core if that is nil.
func (c *Comm) run(k *check.Call, call *coll.Call) error {
	if k != nil {
		return k.Collective(*call)
	}
	return c.core().Collective(call)
}

// prepare is run for a persistent call.
func (c *Comm) prepare(k *check.Call, call *coll.Call) (start func() (request.Ref, error), err error) {
	if k != nil {
		return k.CollectiveInit(*call)
	}
	p, err := c.core().CollectiveInit(call)
	return p.Start, err
}

// exchange is run for a send and a receive.
func (c *Comm) exchange(k *check.Call, x *core.Exchange) (request.Status, error) {
	if k != nil {
		return k.Sendrecv(*x)
	}
	return c.core().Sendrecv(x)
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

var types sync.Map

func typeOf(t reflect.Type) check.Type {
	known, ok := types.Load(t)
	if !ok {
		known, _ = types.LoadOrStore(t, check.Type{Layout: layoutOf(t), Name: t.String()})
	}
	return known.(check.Type)
}

// layoutOf describes a type that holds no pointers. Padding travels too, as bytes.
func layoutOf(t reflect.Type) *datatype.Type {
	zero, kind := reflect.Zero(t), datatype.Logical
	switch {
	case t.Kind() == reflect.Array || t.Kind() == reflect.Struct:
		layout, _ := datatype.Indexed(blocksOf(t)) // the size of a Go type does not overflow
		return layout
	case t.Kind() == reflect.Uint8:
		kind = datatype.Byte
	case zero.CanInt():
		kind = datatype.Signed
	case zero.CanUint():
		kind = datatype.Unsigned
	case zero.CanFloat():
		kind = datatype.Float
	case zero.CanComplex():
		kind = datatype.Complex
	}
	return datatype.Basic(kind, int64(t.Size()), 1)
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
