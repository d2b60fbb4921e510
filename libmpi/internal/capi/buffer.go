package capi

import (
	"math"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// area is the index of an address that has its count and its datatype after it.
type area int

func (*call) area(i int) area { return area(i) }

func (c *call) inPlace(a area) bool { return c.frame[a] == abiInPlace }

// blocks checks an area that holds its count n times.
func (c *call) blocks(a area, n int) datatype.Buffer {
	i := int(a)
	count, fits := datatype.Multiply(c.count(i+1), int64(n))
	if !fits {
		count = math.MaxInt64
	}
	return c.buffer(i, count, c.bufferType(i))
}

// bufferType checks the datatype that goes with the address in argument i. With a count of zero it
// may be the null one, as in other MPIs, and is then nil.
func (c *call) bufferType(i int) *dataType {
	if c.frame[i+1] == 0 && c.handle(i+2) == abiDatatypeNull {
		return nil
	}
	return c.datatype(i + 2)
}

func (c *call) recvBuffer(i int) datatype.Buffer {
	// The usual case, with nothing wrong, in few instructions.
	t, count, address := namedType(c.handle(i+2)), c.frame[i+1], c.address(i)
	if t == nil || uint64(count-1) >= 1<<24 || address < firstPage || gpus.possible() {
		return c.buffer(i, c.count(i+1), c.bufferType(i))
	}
	c.touch(i, address)
	return t.At(shm.Pointer(address), 0, count)
}

// sendBuffer also tries the last byte. A receive may name more room than it has, and often does.
func (c *call) sendBuffer(i int) datatype.Buffer {
	buf := c.recvBuffer(i)
	switch {
	case buf.Contiguous() && buf.Size() > 1:
		c.touch(i, addressOf(buf.Bytes())+uintptr(buf.Size())-1)
	case buf.DeviceAddress() != 0 && buf.Device() == sanitizer:
		onHost(buf) // so that the report names this call, whichever thread would have sent the data
	case buf.DeviceAddress() != 0:
		c.checkEnd(i, buf)
	}
	return buf
}

// sendBufferTo and recvBufferFrom are for a buffer whose datatype has a peer after it. With MPI_PROC_NULL they ignore
// the address, which at the edge of a grid is often outside the program's array.
func (c *call) sendBufferTo(i int) datatype.Buffer {
	if c.frame[i+3] == abiProcNull {
		return c.unusedBuffer(i)
	}
	return c.sendBuffer(i)
}

func (c *call) recvBufferFrom(i int) datatype.Buffer {
	if c.frame[i+3] == abiProcNull {
		return c.unusedBuffer(i)
	}
	return c.recvBuffer(i)
}

// recvBufferBetween is the same for a buffer that has a destination, a tag and a source after it.
func (c *call) recvBufferBetween(i int) datatype.Buffer {
	if c.frame[i+5] == abiProcNull {
		return c.recvBufferFrom(i)
	}
	return c.recvBuffer(i)
}

func (c *call) unusedBuffer(i int) datatype.Buffer {
	c.count(i + 1)
	c.bufferType(i)
	return datatype.Buffer{}
}

func addressOf(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// buffer checks count instances of t at the address in argument i.
func (c *call) buffer(i int, count int64, t *dataType) datatype.Buffer {
	return c.bufferAt(i, 0, count, t)
}

// bufferAt is buffer at a displacement in bytes. The address may be MPI_BOTTOM, so it is an
// integer until the type's own displacement has been added.
func (c *call) bufferAt(i int, displacement, count int64, t *dataType) datatype.Buffer {
	if t == nil || count == 0 || t.Size() == 0 {
		return datatype.Buffer{}
	}
	lower, _ := t.TrueExtent()
	address := c.address(i)
	first := address + uintptr(displacement+lower)
	switch size, fits := datatype.Multiply(count, t.Size()); {
	case !fits || size > maxBytes:
		c.fail(errs.Count, i, "would hold %d elements of %d bytes, which is more than memory can", count, t.Size())
	case address == abiInPlace:
		c.fail(errs.Buffer, i, "cannot be MPI_IN_PLACE on this rank")
	case first < firstPage:
		c.fail(errs.Buffer, i, "is %#x, but its count is %d", address, count)
	case gpus.possible():
		return guard(c.locate(i, t.At(shm.Pointer(first), -lower, count)), t, count)
	default:
		c.touch(i, first)
		return t.At(shm.Pointer(first), -lower, count)
	}
	return datatype.Buffer{}
}

// maxBytes bounds a message: no address space is larger, and the wire has 48 bits for a length.
const maxBytes = min(1<<47, math.MaxInt)

// touch reads the word around an address, so that a bad buffer faults before anything has begun.
func (c *call) touch(i int, address uintptr) {
	c.touching = i + 1
	touch(address)
	c.touching = 0
}
