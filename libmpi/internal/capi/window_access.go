package capi

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/rma"
)

// target is the index of a target's rank, which has its displacement, count and datatype after it.
type target int

func (*call) target(i int) target { return target(i) }

// windowOp checks the operation of an accumulate.
func (c *call) windowOp(i int) osc.Op {
	switch h := c.handle(i); {
	case h == abiReplace:
		return osc.Replace
	case h == abiNoOp:
		return osc.NoOp
	case h < handle(len(predefinedOps)) && predefinedOps[h] != nil:
		return osc.Op(predefinedOps[h].predefined)
	}
	c.fail(errs.Op, i, "is %#x, but a window takes only the predefined operations", c.address(i))
	return 0
}

// access checks the target of a call, and starts it. Out is nil unless the call returns a request.
func (c *call) access(w *window, o osc.Op, origin datatype.Buffer, result *datatype.Buffer, at target, out *handle) error {
	i := int(at)
	a := rma.Access{Access: osc.Access{Op: o, Origin: origin, Rank: c.int(i), Count: c.count(i + 2)}, Displacement: c.number(i + 1)}
	t := c.bufferType(i + 1)
	if t == nil {
		t = namedType(abiByte)
	}
	a.Type, a.Kernels = t.Type, t.kernels
	if result != nil {
		a.Result, a.Fetch = *result, true
	} else if o == osc.NoOp {
		c.fail(errs.Op, i+4, "is MPI_NO_OP, which only a call that fetches takes")
	}
	if o >= 0 && origin.Size() > 0 && a.Count > 0 && c.err == nil {
		if element := t.Element(); element != nil && !element.Alike(typeOf(c.handle(2)).Element()) {
			c.fail(errs.Type, 2, "is not made of the same predefined type as target_datatype")
		}
	}
	switch {
	case out != nil && c.err != nil:
		return c.publish(request.Ref{}, c.err, out)
	case out != nil:
		ref, err := w.Request(&a)
		return c.publishTracked(ref, err, out)
	case c.err != nil:
		return c.err
	}
	return w.Access(&a)
}

func (c *call) mpiPut(origin datatype.Buffer, at target, w *window) error {
	return c.mpiRput(origin, at, w, nil)
}

func (c *call) mpiRput(origin datatype.Buffer, at target, w *window, out *handle) error {
	return c.access(w, osc.Put, origin, nil, at, out)
}

func (c *call) mpiGet(result datatype.Buffer, at target, w *window) error {
	return c.mpiRget(result, at, w, nil)
}

func (c *call) mpiRget(result datatype.Buffer, at target, w *window, out *handle) error {
	return c.access(w, osc.Get, datatype.Buffer{}, &result, at, out)
}

func (c *call) mpiAccumulate(origin datatype.Buffer, at target, o osc.Op, w *window) error {
	return c.mpiRaccumulate(origin, at, o, w, nil)
}

func (c *call) mpiRaccumulate(origin datatype.Buffer, at target, o osc.Op, w *window, out *handle) error {
	return c.access(w, o, origin, nil, at, out)
}

func (c *call) mpiGetAccumulate(from area, result datatype.Buffer, at target, o osc.Op, w *window) error {
	return c.mpiRgetAccumulate(from, result, at, o, w, nil)
}

func (c *call) mpiRgetAccumulate(from area, result datatype.Buffer, at target, o osc.Op, w *window, out *handle) error {
	var origin datatype.Buffer
	if o != osc.NoOp {
		origin = c.blocks(from, 1)
	}
	return c.access(w, o, origin, &result, at, out)
}

func (c *call) mpiFetchAndOp(_, _ uintptr, t *dataType, rank int, displacement int64, o osc.Op, w *window) error {
	if t.Kind() == datatype.Derived {
		c.fail(errs.Type, 2, "is not predefined")
	}
	var origin datatype.Buffer
	if rank == request.ProcNull {
		return c.err
	} else if o != osc.NoOp {
		origin = c.buffer(0, 1, t)
	}
	return c.element(w, o, origin, datatype.Buffer{}, c.buffer(1, 1, t), t, rank, displacement)
}

func (c *call) mpiCompareAndSwap(_, _, _ uintptr, t *dataType, rank int, displacement int64, w *window) error {
	if k := t.Kind(); !integer(t) && k != datatype.Logical && k != datatype.Byte {
		c.fail(errs.Type, 3, "is not a predefined integer, logical or byte type")
	}
	if rank == request.ProcNull {
		return c.err
	}
	return c.element(w, osc.CompareAndSwap, c.buffer(0, 1, t), c.buffer(1, 1, t), c.buffer(2, 1, t), t, rank, displacement)
}

func integer(t *dataType) bool { return t.Kind() == datatype.Signed || t.Kind() == datatype.Unsigned }

// element starts an atomic operation on one element.
func (c *call) element(w *window, o osc.Op, origin, compare, result datatype.Buffer, t *dataType, rank int, displacement int64) error {
	if c.err != nil {
		return c.err
	}
	if o == osc.CompareAndSwap {
		both := make([]byte, 2*int(t.Size()))
		origin.Pack(both[:t.Size()], 0)
		compare.Pack(both[t.Size():], 0)
		origin = datatype.Bytes(both)
	}
	return w.Access(&rma.Access{
		Access:       osc.Access{Op: o, Origin: origin, Result: result, Rank: rank, Type: t.Type, Count: 1},
		Displacement: displacement, Fetch: true, Kernels: t.kernels,
	})
}
