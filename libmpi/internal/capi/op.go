package capi

import (
	"cmp"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
)

// operation is an MPI_Op.
type operation struct {
	predefined op.Predefined
	function   uintptr // of a program's own, else 0
	large      bool    // the function takes an MPI_Count
	commutes   bool
	latest     atomic.Pointer[userReduction]
}

var (
	operations = table[operation]{tag: tagOp}
	windowOnly = &operation{} // MPI_REPLACE and MPI_NO_OP
	// predefinedOps is indexed by handle.
	predefinedOps = func() (ops [abiNoOp]*operation) {
		for h, p := range map[handle]op.Predefined{
			abiSum: op.OpSum, abiProd: op.OpProd, abiMin: op.OpMin, abiMax: op.OpMax,
			abiBand: op.OpBand, abiBor: op.OpBor, abiBxor: op.OpBxor,
			abiLand: op.OpLand, abiLor: op.OpLor, abiLxor: op.OpLxor,
			abiMinloc: op.OpMinloc, abiMaxloc: op.OpMaxloc,
		} {
			ops[h] = &operation{predefined: p, commutes: true}
		}
		return ops
	}()
)

func (c *call) op(i int) *operation {
	h := c.handle(i)
	if h < handle(len(predefinedOps)) && predefinedOps[h] != nil {
		return predefinedOps[h]
	}
	if h == abiReplace || h == abiNoOp {
		return windowOnly
	}
	o := operations.get(h)
	if o == nil {
		c.badHandle(errs.Op, i, h, abiOpNull, "reduction")
	}
	return o
}

// on returns the function that applies o to elements of t. It outlives the handles of both.
func (o *operation) on(t *dataType) (op.Func, error) {
	switch {
	case o.function != 0:
		return o.reductionOn(t), nil
	case o == windowOnly:
		return nil, errs.New(errs.Op, "MPI_REPLACE and MPI_NO_OP are only for windows")
	case t.kernels == nil:
		return nil, errs.New(errs.Op, "%v is not defined on a derived datatype; use MPI_Op_create", o.predefined)
	case t.kernels[o.predefined] == nil:
		return nil, errs.New(errs.Op, "%v is not defined on %s", o.predefined, cmp.Or(typeNames[t.handle], "the datatype"))
	}
	return t.kernels[o.predefined], nil
}

func (c *call) mpiReduceLocal(in, inout uintptr, count int64, t *dataType, o *operation) error {
	a, b := c.buffer(0, count, t), c.buffer(1, count, t)
	if a.Size() > 0 && a == b {
		c.fail(errs.Buffer, 0, "is the same as inoutbuf")
	}
	if c.err != nil {
		return c.err
	}
	f, err := o.on(t)
	switch user, isUser := f.(*userReduction); {
	case err != nil:
	case a.Device() != nil || b.Device() != nil:
		applyPacked(f, a, b, t.Size())
	case isUser:
		user.call(in, inout, count)
	case a.Contiguous():
		op.Apply(f, b.Bytes(), a.Bytes(), b.Bytes())
	default:
		applyPacked(f, a, b, t.Size())
	}
	return err
}

// applyPacked sets b to a op b in GPU memory, or for a pair type with padding. An element's
// data has unit bytes.
func applyPacked(f op.Func, a, b datatype.Buffer, unit int64) {
	piece := min(a.Size(), max(stagingSize/unit, 1)*unit)
	withScratch(2*piece, func(room []byte) {
		for offset := int64(0); offset < a.Size(); offset += piece {
			size := min(piece, a.Size()-offset)
			x, y := room[:size], room[piece:][:size]
			a.Pack(x, offset)
			b.Pack(y, offset)
			op.Apply(f, y, x, y)
			b.Unpack(y, offset)
		}
	})
}

func (c *call) mpiOpCreate(function uintptr, commutes int, out *handle) (err error) {
	*out, err = operations.add(&operation{function: function, large: c.signature().large, commutes: commutes != 0})
	return err
}

func (*call) mpiOpCommutative(o *operation, commutes *int32) error {
	*commutes = truth(o.commutes)
	return nil
}

func (c *call) mpiOpFree(h *handle) error {
	if operations.get(*h) == nil {
		c.badHandle(errs.Op, 0, *h, abiOpNull, "reduction of the program's own")
		return c.err
	}
	operations.remove(*h)
	*h = abiOpNull
	return nil
}
