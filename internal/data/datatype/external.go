package datatype

import (
	"encoding/binary"
	"math/bits"
	"runtime"
	"slices"
	"unsafe"
)

// ExternalSize returns the bytes of one instance in external32, the standard's portable
// representation: big-endian, IEEE 754, and with a fixed size for each basic type.
func (t *Type) ExternalSize() int64 { return t.external }

// PackExternal fills dst with count instances of t in external32. An integer that is narrower
// there loses its high bytes.
func (t *Type) PackExternal(dst []byte, src Buffer, count int64) {
	t.eachChunk(dst, count, func(basic *Type, external, native []byte, offset int64) {
		src.Pack(native, offset)
		basic.eachNumber(external, native, basic.encode)
	})
}

// UnpackExternal is the inverse of PackExternal. It stores no more than dst holds.
func (t *Type) UnpackExternal(dst Buffer, src []byte, count int64) {
	t.eachChunk(src, count, func(basic *Type, external, native []byte, offset int64) {
		if offset < dst.Size() {
			basic.eachNumber(external, native, basic.decode)
			dst.Unpack(native[:min(int64(len(native)), dst.Size()-offset)], offset)
		}
	})
}

// eachChunk cuts an external32 stream into chunks of one basic type. With each, visit gets scratch
// memory for the chunk's native form, and the offset of that form in the packed stream.
func (t *Type) eachChunk(stream []byte, count int64, visit func(basic *Type, external, native []byte, offset int64)) {
	scratch := make([]byte, min(count*t.size, 8<<10))
	var offset int64
	t.eachBasic(count, func(basic *Type, count int64) {
		for count > 0 {
			n := min(count, int64(len(scratch))/basic.size)
			visit(basic, stream[:n*basic.external], scratch[:n*basic.size], offset)
			stream, offset, count = stream[n*basic.external:], offset+n*basic.size, count-n
		}
	})
}

// eachNumber visits the elements of a basic type, or the halves of complex ones.
func (t *Type) eachNumber(external, native []byte, visit func(external, native []byte)) {
	externalSize, size := t.external, t.size
	if t.kind == Complex || t.kind == ExtendedComplex {
		externalSize, size = externalSize/2, size/2
	}
	for ; len(native) > 0; external, native = external[externalSize:], native[size:] {
		visit(external[:externalSize], native[:size])
	}
}

// encode may overwrite native.
func (t *Type) encode(external, native []byte) {
	if t.x87() {
		quadOfX87(external, native)
		return
	}
	swapOrder(native)
	t.resize(external, native)
}

func (t *Type) decode(external, native []byte) {
	if t.x87() {
		x87OfQuad(native, external)
		return
	}
	t.resize(native, external)
	swapOrder(native)
}

// resize copies a big-endian number, which it cuts or extends at its high end.
func (t *Type) resize(dst, src []byte) {
	var fill byte
	if t.kind == Signed && src[0] >= 0x80 {
		fill = 0xff
	}
	for ; len(dst) > len(src); dst = dst[1:] {
		dst[0] = fill
	}
	copy(dst, src[len(src)-len(dst):])
}

// swapOrder turns a native number into a big-endian one, or back.
func swapOrder(number []byte) {
	if one := uint16(1); *(*byte)(unsafe.Pointer(&one)) == 1 {
		slices.Reverse(number)
	}
}

// x87 reports whether t is made of 80-bit numbers. Elsewhere long double is IEEE's quadruple.
func (t *Type) x87() bool {
	return (t.kind == Extended || t.kind == ExtendedComplex) && (runtime.GOARCH == "amd64" || runtime.GOARCH == "386")
}

// The two formats have the same sign and exponent. The x87 then has an explicit integer bit and 63
// bits of fraction, and the quadruple 112 bits of fraction.
const (
	exponentMask = 0x7fff
	integerBit   = 1 << 63
)

func quadOfX87(quad, x87 []byte) {
	clear(quad)
	binary.BigEndian.PutUint16(quad, binary.LittleEndian.Uint16(x87[8:]))
	binary.BigEndian.PutUint64(quad[2:], binary.LittleEndian.Uint64(x87)<<1)
}

// x87OfQuad rounds to the nearest, and a tie to even.
func x87OfQuad(x87, quad []byte) {
	top, high, low := binary.BigEndian.Uint16(quad), binary.BigEndian.Uint64(quad[2:]), binary.BigEndian.Uint64(quad[8:])<<16
	switch half := high&1 != 0; {
	case top&exponentMask == exponentMask && high|low != 0:
		high |= 1 << 63 // a NaN stays one, whichever bits it loses
	case half && (low != 0 || high&2 != 0):
		var carry uint64
		high, carry = bits.Add64(high, 1, 0)
		top += uint16(carry)
	}
	high >>= 1
	if top&exponentMask != 0 {
		high |= integerBit
	}
	clear(x87)
	binary.LittleEndian.PutUint64(x87, high)
	binary.LittleEndian.PutUint16(x87[8:], top)
}
