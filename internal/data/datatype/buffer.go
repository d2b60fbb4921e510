package datatype

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/goruntime"
)

// Buffer is the data of a call: a range of the packed stream of a type's instances at an
// address. The zero Buffer is empty. It has four words so that it travels in registers.
type Buffer struct {
	// base is the lowest byte of the first instance. The origin of a type's displacements may lie
	// outside the object, or be MPI_BOTTOM, and so is never kept in a pointer.
	base   unsafe.Pointer
	size   int64
	layout *Type // nil if the data is the size bytes at base
	skip   int64 // packed bytes of the layout that come before the data
}

// Contiguous returns the buffer of size bytes at base.
func Contiguous(base unsafe.Pointer, size int64) Buffer { return Buffer{base: base, size: size} }

// Bytes returns the buffer that is b.
func Bytes(b []byte) Buffer { return Contiguous(unsafe.Pointer(unsafe.SliceData(b)), int64(len(b))) }

// Of returns the buffer that is s, whose elements hold no pointers.
func Of[T any](s []T) Buffer {
	return Contiguous(unsafe.Pointer(unsafe.SliceData(s)), int64(len(s))*int64(unsafe.Sizeof(s[0])))
}

// At returns the buffer of count instances of t, a displacement in bytes from base. The caller
// has checked that count times the size fits.
func (t *Type) At(base unsafe.Pointer, displacement, count int64) Buffer {
	size := count * t.size
	if size == 0 {
		return Buffer{}
	}
	base = unsafe.Add(base, displacement+t.data.low)
	if t.dense || count == 1 && t.solid() {
		t = nil
	}
	return Buffer{base: base, size: size, layout: t}
}

// SetRooted is *b = Bytes(data) on the terms of goruntime.StoreRooted.
func (b *Buffer) SetRooted(data []byte) {
	goruntime.StoreRooted((**byte)(unsafe.Pointer(&b.base)), unsafe.SliceData(data))
	goruntime.StoreRooted(&b.layout, nil)
	b.size, b.skip = int64(len(data)), 0
}

// StoreRooted is *b = from on the terms of goruntime.StoreRooted.
func (b *Buffer) StoreRooted(from Buffer) {
	goruntime.StoreRooted((**byte)(unsafe.Pointer(&b.base)), (*byte)(from.base))
	goruntime.StoreRooted(&b.layout, from.layout)
	b.size, b.skip = from.size, from.skip
}

// Size returns the bytes of data.
func (b Buffer) Size() int64 { return b.size }

// Contiguous reports whether the data is one block of the host's memory, which Bytes returns.
func (b Buffer) Contiguous() bool { return b.layout == nil }

// Start returns the first byte of a contiguous buffer.
func (b Buffer) Start() unsafe.Pointer { return b.base }

// Bytes returns the memory of a contiguous buffer.
func (b Buffer) Bytes() []byte { return unsafe.Slice((*byte)(b.base), b.size) }

// Slice returns size bytes of the data, from an offset.
func (b Buffer) Slice(offset, size int64) Buffer {
	if offset < 0 || size < 0 || offset+size > b.size {
		panic("datatype: slice outside the buffer")
	}
	switch {
	case size == 0:
		return Buffer{}
	case b.layout == nil:
		return Buffer{base: unsafe.Add(b.base, offset), size: size}
	}
	return Buffer{b.base, size, b.layout, b.skip + offset}
}

// Pack fills dst with the data from an offset on.
func (b Buffer) Pack(dst []byte, offset int64) {
	if b.layout == nil {
		copy(dst, b.Bytes()[offset:])
		return
	}
	b.walk(dst, offset, true)
}

// Unpack stores src as the data from an offset on.
func (b Buffer) Unpack(src []byte, offset int64) {
	if b.layout == nil {
		copy(b.Bytes()[offset:], src)
		return
	}
	b.walk(src, offset, false)
}

// Direct reports whether CopyDirect can copy the data: it lies in the host's memory, and its type is Shallow.
func (b Buffer) Direct() bool {
	return b.layout == nil || b.layout.device == nil && b.skip == 0 && b.layout.Shallow()
}

// CopyDirect is Pack or Unpack of all the data, for a direct call.
func (b Buffer) CopyDirect(packed []byte, packing bool) {
	switch {
	case b.layout != nil:
		b.walkHost(packed, 0, packing)
	case packing:
		copy(packed, b.Bytes())
	default:
		copy(b.Bytes(), packed)
	}
}

// Shallow reports whether t has few runs, and they nest so little that copying them needs little stack.
func (t *Type) Shallow() bool { return shallow(t.runs, 3) }

func shallow(runs []run, levels int) bool {
	if len(runs) > 16 || len(runs) > 0 && levels == 0 {
		return false
	}
	for i := range runs {
		if runs[i].table != nil || !shallow(runs[i].body, levels-1) {
			return false
		}
	}
	return true
}

func (b Buffer) walk(packed []byte, offset int64, packing bool) {
	if b.layout.device == nil {
		b.walkHost(packed, offset, packing)
	} else if len(packed) > 0 && offset < b.size {
		b.walkDevice(packed, offset, packing)
	}
}

func (b Buffer) walkHost(packed []byte, offset int64, packing bool) {
	t, skip := b.layout, b.skip+offset
	c := cursor{base: b.base, packed: unsafe.Pointer(unsafe.SliceData(packed)), limit: min(int64(len(packed)), b.size-offset), packing: packing}
	switch {
	case c.limit <= 0:
	case skip+c.limit <= t.size:
		c.walk(t.runs, -t.data.low, skip)
	default:
		instances := t.instances(skip + c.limit)
		c.run(&instances, -t.data.low, skip)
	}
}

// instances returns a run of enough instances of t to hold this many packed bytes.
func (t *Type) instances(bytes int64) run {
	r := run{count: (bytes-1)/t.size + 1, stride: t.extent(), size: t.size, body: t.runs}
	if t.solid() {
		r.offset, r.body = t.runs[0].offset, nil
	}
	return r
}

// Copy stores the data of src in dst, which is at least as long.
func Copy(dst, src Buffer) {
	switch {
	case dst == src:
	case src.layout == nil:
		dst.Unpack(src.Bytes(), 0)
	case dst.layout == nil:
		src.Pack(dst.Bytes()[:src.size], 0)
	case src.layout.device != nil:
		copyFromDevice(dst, src)
	default:
		var via [8 << 10]byte
		for offset := int64(0); offset < src.size; offset += int64(len(via)) {
			piece := via[:min(int64(len(via)), src.size-offset)]
			src.Pack(piece, offset)
			dst.Unpack(piece, offset)
		}
	}
}

// Clone returns the data of b in new, contiguous memory.
func (b Buffer) Clone() Buffer {
	clone := Of(make([]uint64, (b.size+7)/8)).Slice(0, b.size) // aligned for any element
	Copy(clone, b)
	return clone
}

// Overlap reports whether two contiguous buffers share memory. It reports false for any others.
func Overlap(a, b Buffer) bool {
	x, y := uintptr(a.base), uintptr(b.base)
	return a.layout == nil && b.layout == nil && a.size > 0 && b.size > 0 && x < y+uintptr(b.size) && y < x+uintptr(a.size)
}
