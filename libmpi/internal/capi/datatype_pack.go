package capi

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

func (c *call) mpiPack(buf datatype.Buffer, _ uintptr, _ int64, position sized, _ *comm) error {
	if packed := c.advance(3, position, buf.Size()); packed.Size() > 0 {
		datatype.Copy(packed, buf)
	}
	return c.err
}

func (c *call) mpiUnpack(_ uintptr, _ int64, position sized, buf datatype.Buffer, _ *comm) error {
	if packed := c.advance(0, position, buf.Size()); packed.Size() > 0 {
		datatype.Copy(buf, packed)
	}
	return c.err
}

func (c *call) mpiPackSize(count int64, t *dataType, _ *comm, size sized) error {
	size.set(c.packedSize(0, count, t.Size()))
	return c.err
}

func (c *call) mpiPackExternal(representation string, buf datatype.Buffer, _ uintptr, _ int64, position sized) error {
	count, t := c.count(2), c.datatype(3)
	if packed := c.advance(4, position, c.externalSize(representation, 2, t)); packed.Size() > 0 {
		external := onHost(packed)
		t.PackExternal(external, buf, count)
		datatype.Copy(packed, datatype.Bytes(external))
	}
	return c.err
}

func (c *call) mpiUnpackExternal(representation string, _ uintptr, _ int64, position sized, buf datatype.Buffer) error {
	count, t := c.count(5), c.datatype(6)
	if packed := c.advance(1, position, c.externalSize(representation, 5, t)); packed.Size() > 0 {
		t.UnpackExternal(buf, onHost(packed), count)
	}
	return c.err
}

func (c *call) mpiPackExternalSize(representation string, _ int64, t *dataType, size sized) error {
	size.set(c.externalSize(representation, 1, t))
	return c.err
}

// externalSize returns the bytes that the count in argument i takes in a representation.
func (c *call) externalSize(representation string, i int, t *dataType) int64 {
	if representation != "external32" {
		c.fail(errs.UnsupportedDatarep, 0, `is %q, but only "external32" can be packed`, representation)
	}
	if c.err != nil {
		return 0
	}
	return c.packedSize(i, c.count(i), t.ExternalSize())
}

func (c *call) packedSize(i int, count, size int64) int64 {
	bytes, fits := datatype.Multiply(count, size)
	if !fits {
		c.fail(errs.Count, i, "is %d, and that many elements of %d bytes do not fit in 64 bits", count, size)
	}
	return bytes
}

// advance returns the next size bytes of the packed buffer in argument i, which has its length
// and the position after it, and moves the position past them. It is empty if there is nothing to do.
func (c *call) advance(i int, position sized, size int64) datatype.Buffer {
	length, at := c.count(i+1), position.get()
	switch {
	case at < 0 || at > length:
		c.fail(errs.Arg, i+2, "is %d, which is outside the buffer of %d bytes", at, length)
	case size > length-at:
		c.fail(errs.Truncate, i+1, "is %d, but the data needs %d bytes from position %d", length, size, at)
	case size > 0:
		c.output(i)
	}
	if c.err != nil || size == 0 {
		return datatype.Buffer{}
	}
	packed := c.bufferAt(i, at, size, namedType(abiByte))
	if c.err == nil {
		position.set(at + size)
	}
	return packed
}
