// Gen writes internal/base/simd's assembly. It is a module of its own so that Covey does not require avo.
package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

type vector = operand.Op

func main() {
	combine("combineAVX2", avx2)
	combine("combineAVX512", avx512)
	gather()
	move()
	build.Generate()
}

// isa is what differs between the instruction sets.
type isa struct {
	width    int
	register func() reg.VecVirtual
	kernels  func(isa) []kernel
}

var (
	avx2   = isa{32, build.YMM, func(s isa) []kernel { return append(s.common(), s.compared()...) }}
	avx512 = isa{64, build.ZMM, func(s isa) []kernel { return append(s.common(), quadwords...) }}
)

// kernel is named as simd.Kernel describes.
type kernel struct {
	operation, class byte
	size             int
	// prepare emits what comes before the loop, and returns the emitter of x = x op y.
	prepare func() func(x vector, y operand.Mem)
}

func (k kernel) label() string {
	names := map[byte]string{'+': "sum", '*': "prod", '<': "min", '>': "max", '&': "and", '|': "or", '^': "xor"}
	return fmt.Sprintf("%s_%c%d", names[k.operation], k.class, 8*k.size)
}

// one returns a kernel of one instruction.
func one(operation, class byte, size int, instruction func(...operand.Op)) kernel {
	return kernel{operation, class, size, func() func(vector, operand.Mem) {
		return func(x vector, y operand.Mem) { instruction(y, x, x) }
	}}
}

// common returns the kernels of both sets. The commonest come first, since they are found in order.
func (s isa) common() []kernel {
	return []kernel{
		one('+', 'f', 8, build.VADDPD), one('+', 'f', 4, build.VADDPS),
		one('+', 'i', 4, build.VPADDD), one('+', 'i', 8, build.VPADDQ),
		s.extreme('>', 8, build.VMINPD), s.extreme('<', 8, build.VMINPD),
		s.extreme('>', 4, build.VMINPS), s.extreme('<', 4, build.VMINPS),
		one('|', 'i', 1, build.VORPS), one('&', 'i', 1, build.VANDPS), one('^', 'i', 1, build.VXORPS),
		one('>', 'i', 4, build.VPMAXSD), one('<', 'i', 4, build.VPMINSD),
		one('>', 'u', 4, build.VPMAXUD), one('<', 'u', 4, build.VPMINUD),
		one('*', 'f', 8, build.VMULPD), one('*', 'f', 4, build.VMULPS),
		one('*', 'i', 4, build.VPMULLD), one('*', 'i', 2, build.VPMULLW),
		one('+', 'i', 2, build.VPADDW), one('+', 'i', 1, build.VPADDB),
		one('>', 'i', 2, build.VPMAXSW), one('<', 'i', 2, build.VPMINSW),
		one('>', 'u', 2, build.VPMAXUW), one('<', 'u', 2, build.VPMINUW),
		one('>', 'i', 1, build.VPMAXSB), one('<', 'i', 1, build.VPMINSB),
		one('>', 'u', 1, build.VPMAXUB), one('<', 'u', 1, build.VPMINUB),
	}
}

// quadwords need instructions that only AVX-512 has.
var quadwords = []kernel{
	one('>', 'i', 8, build.VPMAXSQ), one('<', 'i', 8, build.VPMINSQ),
	one('>', 'u', 8, build.VPMAXUQ), one('<', 'u', 8, build.VPMINUQ),
	one('*', 'i', 8, build.VPMULLQ),
}

// extreme is Go's min or max of floats. The instruction returns one particular operand for a NaN
// or two zeros, so it runs both ways round and the bits are merged. Max is min with the signs turned.
func (s isa) extreme(operation byte, size int, least func(...operand.Op)) kernel {
	return kernel{operation, 'f', size, func() func(vector, operand.Mem) {
		y, t := s.register(), s.register()
		merge := func(x vector) {
			least(y, x, t)
			least(x, y, x)
			build.VORPS(t, x, x)
		}
		if operation == '<' {
			return func(x vector, from operand.Mem) {
				build.VMOVUPS(from, y)
				merge(x)
			}
		}
		signs := s.signs(size)
		return func(x vector, from operand.Mem) {
			build.VXORPS(signs, x, x)
			build.VXORPS(from, signs, y)
			merge(x)
			build.VXORPS(signs, x, x)
		}
	}}
}

// compared returns AVX2's min and max of 64-bit integers, which compare and then choose.
func (s isa) compared() []kernel {
	var kernels []kernel
	for _, name := range []string{">i", "<i", ">u", "<u"} {
		kernels = append(kernels, kernel{name[0], name[1], 8, func() func(vector, operand.Mem) {
			var signs vector
			if name[1] == 'u' {
				signs = s.signs(8)
			}
			return func(x vector, from operand.Mem) { s.choose(name[0], x, from, signs) }
		}})
	}
	return kernels
}

// choose turns unsigned numbers into signed ones of the same order, if it is given their signs.
func (s isa) choose(operation byte, x vector, from operand.Mem, signs vector) {
	y, takeY := s.register(), s.register()
	build.VMOVUPS(from, y)
	p, q := x, vector(y)
	if signs != nil {
		p, q = s.register(), s.register()
		build.VPXOR(signs, x, p)
		build.VPXOR(signs, y, q)
	}
	if operation == '>' {
		p, q = q, p
	}
	build.VPCMPGTQ(q, p, takeY)
	build.VBLENDVPD(takeY, y, x, x)
}

// signs returns a vector with the top bit of each element set.
func (s isa) signs(size int) vector {
	bits, lane, signs := build.GP64(), build.XMM(), s.register()
	build.MOVQ(operand.U64(map[int]uint64{4: 1<<63 | 1<<31, 8: 1 << 63}[size]), bits)
	build.VMOVQ(bits, lane)
	build.VPBROADCASTQ(lane, signs)
	return signs
}

func load(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

// finish is the end of every kernel.
func finish(done reg.Register) {
	build.Label("done")
	build.VZEROUPPER()
	build.Store(done, build.ReturnIndex(0))
	build.RET()
}

func combine(name string, s isa) {
	build.TEXT(name, attr.NOSPLIT, "func(k uint32, dst, a, b *byte, size int) int")
	wanted := build.Load(build.Param("k"), build.GP32())
	dst, a, b, size, done := load("dst"), load("a"), load("b"), load("size"), build.GP64()
	build.XORL(done.As32(), done.As32())
	at := func(base reg.Register) operand.Mem { return operand.Mem{Base: base, Index: done, Scale: 1} }
	kernels := s.kernels(s)
	for _, k := range kernels {
		build.CMPL(wanted, operand.U32(int(k.operation)<<16|int(k.class)<<8|k.size))
		build.JEQ(operand.LabelRef(k.label()))
	}
	for _, k := range kernels {
		build.JMP(operand.LabelRef("done"))
		build.Label(k.label())
		apply, x := k.prepare(), s.register()
		build.Label(k.label() + "_loop")
		build.VMOVUPS(at(a), x)
		apply(x, at(b))
		build.VMOVUPS(x, at(dst))
		build.ADDQ(operand.U8(s.width), done)
		build.CMPQ(done, size)
		build.JB(operand.LabelRef(k.label() + "_loop"))
	}
	finish(done)
}

// gather stores whole vectors. Its destination is often in another core's cache, and the fewer
// stores a line takes, the more lines the processor can wait for at once.
func gather() {
	build.TEXT("gatherAVX2", attr.NOSPLIT, "func(size int, dst, src *byte, stride, count int) int")
	size, dst, src, stride, count, done := load("size"), load("dst"), load("src"), load("stride"), load("count"), build.GP64()
	build.XORL(done.As32(), done.As32())
	triple := build.GP64()
	build.LEAQ(operand.Mem{Base: stride, Index: stride, Scale: 2}, triple)
	block := func(i int) operand.Mem {
		if i%4 == 0 && i > 0 {
			build.LEAQ(operand.Mem{Base: src, Index: stride, Scale: 4}, src)
		}
		return []operand.Mem{{Base: src}, {Base: src, Index: stride, Scale: 1}, {Base: src, Index: stride, Scale: 2}, {Base: src, Index: triple, Scale: 1}}[i%4]
	}
	for _, bytes := range []int{8, 4} {
		label, lanes := fmt.Sprint("size", bytes), 32/bytes
		broadcast := map[int]func(...operand.Op){8: build.VPBROADCASTQ, 4: build.VPBROADCASTD}[bytes]
		build.CMPQ(size, operand.U8(bytes))
		build.JNE(operand.LabelRef("not_" + label))
		build.Label(label)
		x, y := build.YMM(), build.YMM()
		broadcast(block(0), x)
		for i := 1; i < lanes; i++ {
			broadcast(block(i), y)
			build.VPBLENDD(operand.U8((1<<(bytes/4)-1)<<(i*bytes/4)), y, x, x)
		}
		build.VMOVUPS(x, operand.Mem{Base: dst, Index: done, Scale: uint8(bytes)})
		block(lanes)
		build.ADDQ(operand.U8(lanes), done)
		build.CMPQ(done, count)
		build.JB(operand.LabelRef(label))
		build.Label("not_" + label)
	}
	finish(done)
}

func move() {
	build.TEXT("moveAVX2", attr.NOSPLIT, "func(dst, src *byte, size int) int")
	dst, src, size, done := load("dst"), load("src"), load("size"), build.GP64()
	build.XORL(done.As32(), done.As32())
	build.Label("line")
	from, to := operand.Mem{Base: src, Index: done, Scale: 1}, operand.Mem{Base: dst, Index: done, Scale: 1}
	x, y := build.YMM(), build.YMM()
	build.VMOVUPS(from, x)
	build.VMOVUPS(from.Offset(32), y)
	build.VMOVUPS(x, to)
	build.VMOVUPS(y, to.Offset(32))
	build.MOVB(operand.U8(0), from)
	build.ADDQ(operand.U8(64), done)
	build.CMPQ(done, size)
	build.JB(operand.LabelRef("line"))
	finish(done)
}
