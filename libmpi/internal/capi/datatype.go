package capi

import (
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
)

// dataType is an MPI_Datatype. Requests and other types keep what they need of it through the
// collector, so freeing one only gives up its handle.
type dataType struct {
	*datatype.Type
	handle     handle
	kernels    *op.Table // nil if no predefined operation applies
	goKernels  bool      // it is predefined, and op.InGo
	blockSize  int64     // its size, once it is committed, if any count of it is one block at the buffer's address; else 0
	recipe     *recipe
	predefined bool
	committed  atomic.Bool
	freed      atomic.Bool
	shallow    bool  // it is committed, and a direct call can pack it
	holds      holds // the program's, those of its reductions, and that of recentTypes
	labels
}

var derivedTypes = table[dataType]{tag: tagDatatype}

func typeOf(h handle) *dataType {
	if t := namedType(h); t != nil {
		return t
	}
	return derivedType(h)
}

func derivedType(h handle) *dataType {
	if t := derivedTypes.get(h); t != nil && t.holds.inUse() {
		return t
	}
	return nil
}

func (c *call) datatype(i int) *dataType { return c.datatypeAt(i, c.handle(i)) }

// datatypeAt returns the committed type h, which argument i gave.
func (c *call) datatypeAt(i int, h handle) *dataType {
	t := c.anyDatatypeAt(i, h)
	if t != nil && !t.committed.Load() {
		c.fail(errs.Type, i, "is %#x, which has not been through MPI_Type_commit", uintptr(h))
		return nil
	}
	return t
}

func (c *call) anyDatatype(i int) *dataType { return c.anyDatatypeAt(i, c.handle(i)) }

func (c *call) anyDatatypeAt(i int, h handle) *dataType {
	t := typeOf(h)
	if t == nil {
		c.badHandle(errs.Type, i, h, abiDatatypeNull, "datatype")
	}
	return t
}

// commit lets t describe buffers.
func (t *dataType) commit() {
	if t.committed.Load() {
		return
	}
	t.goKernels = t.predefined && t.Size() > 0 && op.InGo(t.Type)
	t.commitLayout()
}

// commitLayout is all that commit does for a derived type.
func (t *dataType) commitLayout() {
	if lower, _ := t.TrueExtent(); lower == 0 && t.Dense() {
		t.blockSize = t.Size()
	}
	t.shallow = t.Shallow()
	t.committed.Store(true)
}

// publish gives the program a handle for t.
func (t *dataType) publish(out *handle) (err error) {
	t.holds.Store(1)
	t.handle, err = derivedTypes.add(t)
	if err == nil {
		*out = t.handle
	}
	return err
}

func (t *dataType) release() { t.drop(1) }

func (t *dataType) drop(hold int64) {
	if t.holds.Add(-hold) == 0 {
		derivedTypes.remove(t.handle)
	}
}

// clone returns a type with t's layout, and with no handle, name or attribute.
func (t *dataType) clone(r *recipe, committed bool) *dataType {
	fresh := &dataType{Type: t.Type, kernels: t.kernels, recipe: r}
	if committed {
		fresh.commit()
	}
	return fresh
}

func (*call) mpiTypeDup(old *dataType, out *handle) error {
	fresh := old.clone(&recipe{combiner: abiCombinerDup, types: []*dataType{old}}, old.committed.Load())
	if err := fresh.publish(out); err != nil {
		return err
	}
	err := old.owner().copyAttrs(fresh.owner())
	if err != nil {
		fresh.release()
		*out = abiDatatypeNull
	}
	return err
}

func (c *call) mpiTypeCommit(h *handle) error {
	if t := c.anyDatatypeAt(0, *h); t != nil {
		t.commit()
	}
	return c.err
}

func (c *call) mpiTypeFree(h *handle) error {
	switch t := c.anyDatatypeAt(0, *h); {
	case t == nil:
	case t.predefined:
		c.fail(errs.Type, 0, "is %#x, which is predefined and cannot be freed", uintptr(*h))
	case t.freed.Load():
		c.badHandle(errs.Type, 0, *h, abiDatatypeNull, "datatype")
	default:
		if err := t.owner().deleteAttrs(); err != nil {
			return err
		}
		t.freed.Store(true)
		t.release()
		*h = abiDatatypeNull
	}
	return c.err
}

func (*call) mpiTypeSize(t *dataType, size sized) error {
	size.set(t.Size())
	return nil
}

func (*call) mpiTypeSizeX(t *dataType, size *int64) error { return store(size, t.Size()) }

func (*call) mpiTypeGetExtent(t *dataType, lower, extent sized) error {
	low, length := t.Extent()
	lower.set(low)
	extent.set(length)
	return nil
}

func (*call) mpiTypeGetTrueExtent(t *dataType, lower, extent sized) error {
	low, length := t.TrueExtent()
	lower.set(low)
	extent.set(length)
	return nil
}

func (*call) mpiTypeGetExtentX(t *dataType, lower, extent *int64) error {
	*lower, *extent = t.Extent()
	return nil
}

func (*call) mpiTypeGetTrueExtentX(t *dataType, lower, extent *int64) error {
	*lower, *extent = t.TrueExtent()
	return nil
}

func (t *dataType) extent() int64 {
	_, extent := t.Extent()
	return extent
}

func (*call) mpiTypeExtent(t *dataType, extent *int) error { return store(extent, int(t.extent())) }

func (*call) mpiTypeLb(t *dataType, bound *int) error {
	lower, _ := t.Extent()
	return store(bound, int(lower))
}

func (*call) mpiTypeUb(t *dataType, bound *int) error {
	lower, extent := t.Extent()
	return store(bound, int(lower+extent))
}
