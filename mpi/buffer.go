package mpi

import (
	"cmp"
	"fmt"
	"math"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// Buffer is a selection of a slice's elements, such as a column of a matrix. They move straight
// between the slice and the transport, in order, so the other end of a message may use a plain
// slice or a Buffer of another shape.
//
// A Buffer refers to its slice and holds no copy. Making one allocates and using it does not, so
// make it outside a loop. The zero Buffer is empty.
type Buffer[T any] struct {
	data datatype.Buffer
}

// Strided selects count blocks of length elements. The first starts at s[0], and the others
// follow every stride elements. Blocks must not overlap.
func Strided[T any](s []T, count, length, stride int) (Buffer[T], error) {
	var err error
	switch {
	case count < 0 || length < 0:
		err = errs.New(errs.Count, "count %d and length %d must not be negative", count, length)
	case count == 0 || length == 0:
		count, length, stride = 0, 0, 0
	case count > 1 && stride < length:
		err = errs.New(errs.Arg, "blocks of length %d overlap at stride %d", length, stride)
	case length > len(s) || count > 1 && (len(s)-length)/stride < count-1:
		err = errs.New(errs.Count, "%d blocks of length %d at stride %d do not fit in %d elements", count, length, stride, len(s))
	case count == 1:
		stride = length
	}
	axis := datatype.Range(int64(len(s)), 0, int64((count-1)*stride+length))
	axis.Length, axis.Period = int64(length), int64(max(stride, 1))
	return selection("Strided", s, []datatype.Axis{axis}, err)
}

// Indexed selects blocks that lie anywhere in s, in the order given. Block i has lengths[i] elements from
// s[starts[i]], or one element if lengths is nil. The blocks of a Buffer that receives must not overlap.
func Indexed[T any](s []T, starts, lengths []int) (Buffer[T], error) {
	blocks, first, err := indexedBlocks[T](len(s), starts, lengths)
	var layout *datatype.Type
	if err = cmp.Or(err, checkElement[T]()); err == nil {
		layout, err = datatype.Indexed(blocks)
	}
	return bufferOf("Indexed", s[first:], layout, err)
}

// indexedBlocks counts displacements from the first element that is selected, so that two Buffers of one
// slice have the same address only if they overlap.
func indexedBlocks[T any](n int, starts, lengths []int) (blocks []datatype.Block, first int, err error) {
	if lengths != nil && len(lengths) != len(starts) {
		return nil, 0, errs.New(errs.Arg, "there are %d starts, but %d lengths", len(starts), len(lengths))
	}
	element, first := datatype.Basic(datatype.Opaque, int64(sizeOf[T]()), 1), n
	for i, start := range starts {
		length := 1
		if lengths != nil {
			length = lengths[i]
		}
		if start < 0 || length < 0 || length > n-start {
			return nil, 0, errs.New(errs.Count, "block %d, of length %d at %d, does not lie within %d elements", i, length, start, n)
		}
		if length > 0 {
			blocks, first = append(blocks, datatype.Block{Displacement: int64(start), Length: int64(length), Type: element}), min(first, start)
		}
	}
	for i := range blocks {
		blocks[i].Displacement = (blocks[i].Displacement - int64(first)) * element.Size()
	}
	return blocks, first, nil
}

// Subarray selects a box from s, which holds an array of the given shape with its last index
// varying fastest. In dimension d the box has size[d] indices from start[d].
func Subarray[T any](s []T, shape, start, size []int) (Buffer[T], error) {
	axes, err := boxAxes(len(s), shape, start, size)
	return selection("Subarray", s, axes, err)
}

func boxAxes(length int, shape, start, size []int) ([]datatype.Axis, error) {
	if len(shape) == 0 || len(start) != len(shape) || len(size) != len(shape) {
		return nil, errs.New(errs.Arg, "shape %v, start %v and size %v need the same number of dimensions, at least one", shape, start, size)
	}
	axes, total, fits := make([]datatype.Axis, len(shape)), int64(1), true
	for d := 0; d < len(shape) && fits; d++ {
		if min(shape[d], start[d], size[d]) < 0 || size[d] > shape[d]-start[d] {
			return nil, errs.New(errs.Arg, "a box of size %v at %v leaves the shape %v", size, start, shape)
		}
		axes[d] = datatype.Range(int64(shape[d]), int64(start[d]), int64(size[d]))
		total, fits = datatype.Multiply(total, int64(shape[d]))
	}
	if !fits || total > int64(length) {
		return nil, errs.New(errs.Count, "the shape %v does not fit in %d elements", shape, length)
	}
	return axes, nil
}

// layoutAlong returns where the elements that some axes select lie, unless err says that the axes are bad.
func layoutAlong[T any](axes []datatype.Axis, err error) (*datatype.Type, error) {
	if err = cmp.Or(err, checkElement[T]()); err != nil {
		return nil, err
	}
	return datatype.Array(axes, datatype.Basic(datatype.Opaque, int64(sizeOf[T]()), 1))
}

// boxLayout returns where the elements of box lie in an array that is elsewhere.
func boxLayout[T any](box []T, shape, start, size []int) (*datatype.Type, error) {
	layout, err := layoutAlong[T](boxAxes(math.MaxInt, shape, start, size))
	if err == nil && layout.Size() != datatype.Of(box).Size() {
		return nil, errs.New(errs.Count, "the slice has %d elements, which is not a box of size %v", len(box), size)
	}
	return layout, err
}

// selection makes a Buffer of axes that lie within s, unless err says otherwise.
func selection[T any](call string, s []T, axes []datatype.Axis, err error) (Buffer[T], error) {
	layout, err := layoutAlong[T](axes, err)
	return bufferOf(call, s, layout, err)
}

func bufferOf[T any](call string, s []T, layout *datatype.Type, err error) (Buffer[T], error) {
	if err != nil {
		return Buffer[T]{}, fmt.Errorf("mpi.%s: %w", call, err)
	}
	if layout.Size() == 0 {
		return Buffer[T]{}, nil
	}
	return Buffer[T]{placed(layout.At(unsafe.Pointer(unsafe.SliceData(s)), 0, 1))}, nil
}

// Send is [Send] from b.
func (b Buffer[T]) Send(c *Comm, dest, tag int) error {
	if c.ctx != nil {
		return c.limitedSend("Buffer.Send", b.data, elements[T](), dest, tag, core.Standard)
	}
	thread := c.enter("Buffer.Send")
	err := c.typed().Send(b.data, elements[T](), dest, tag, core.Standard)
	thread.Leave()
	return c.wrap("Buffer.Send", err)
}

// Recv is [Recv] into b.
func (b Buffer[T]) Recv(c *Comm, source, tag int) (Status, error) {
	var status request.Status
	var err error
	thread := c.enter("Buffer.Recv")
	if c.ctx == nil {
		status, err = c.typed().Recv(b.data, elements[T](), source, tag)
	} else {
		status, err = c.limitedRecv(b.data, elements[T](), source, tag)
	}
	thread.Leave()
	return c.outcome("Buffer.Recv", status, sizeOf[T](), err)
}

// Isend is [Isend] from b. The request owns only the selected elements.
func (b Buffer[T]) Isend(c *Comm, dest, tag int) (Request, error) {
	thread := c.enter("Buffer.Isend")
	ref, err := c.typed().Isend(b.data, elements[T](), dest, tag, core.Standard)
	thread.Leave()
	return Request{ref, c, sizeOf[T]()}, c.wrap("Buffer.Isend", err)
}

// Irecv is [Irecv] into b. The request owns only the selected elements.
func (b Buffer[T]) Irecv(c *Comm, source, tag int) (Request, error) {
	thread := c.enter("Buffer.Irecv")
	ref, err := c.typed().Irecv(b.data, elements[T](), source, tag)
	thread.Leave()
	return Request{ref, c, sizeOf[T]()}, c.wrap("Buffer.Irecv", err)
}

// Sendrecv is [Sendrecv] from b and into in. They must share no element, unless in is b itself:
// then what arrives replaces what was sent.
func (b Buffer[T]) Sendrecv(c *Comm, dest, sendTag int, in Buffer[T], source, recvTag int) (Status, error) {
	x := core.Exchange{Send: b.data, Dest: dest, SendTag: sendTag, Recv: in.data, Source: source, RecvTag: recvTag, Replace: b == in, Disjoint: true}
	return c.sendrecv("Buffer.Sendrecv", &x, elements[T](), sizeOf[T]())
}

// Bcast is [Bcast] of b.
func (b Buffer[T]) Bcast(c *Comm, root int) error {
	return c.collective("Buffer.Bcast", &coll.Call{Shape: coll.Shape{Operation: coll.Bcast, Root: root}, Recv: b.data}, elements[T](), sizeOf[T]())
}
