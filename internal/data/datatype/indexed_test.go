package datatype

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"unsafe"
)

// unevenBlocks returns blocks of 1 to longest instances of t, with gaps between them.
func unevenBlocks(count int, longest int64, t *Type) []Block {
	blocks, random := make([]Block, count), rand.New(rand.NewPCG(1, 1))
	var at int64
	for i := range blocks {
		blocks[i] = Block{at, 1 + random.Int64N(longest), t}
		at += (blocks[i].Length + 1 + random.Int64N(4)) * t.extent()
	}
	return blocks
}

func TestABlockOfAnIndexedTypeAllocatesAtMost32Bytes(t *testing.T) {
	double := Basic(Float, 8, 8)
	strided, _ := Vector(2, 1, 16, double)
	for _, element := range []*Type{double, PairOf(double, Basic(Signed, 4, 4)), strided} {
		for _, longest := range []int64{1, 3, 12, 1000} {
			blocks := unevenBlocks(50_000, longest, element)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			layout, err := Indexed(blocks)
			runtime.ReadMemStats(&after)
			if each := (after.TotalAlloc - before.TotalAlloc) / uint64(len(blocks)); err != nil || each > 32 {
				t.Fatalf("blocks of up to %d times %d bytes take %d bytes each: %v", longest, element.size, each, err)
			}
			if !layout.Ascending() {
				t.Errorf("blocks of up to %d times %d bytes do not ascend", longest, element.size)
			}
			blocks[9000].Displacement = blocks[8999].Displacement
			if layout, _ = Indexed(blocks); layout.Ascending() {
				t.Errorf("overlapping blocks of up to %d times %d bytes ascend", longest, element.size)
			}
		}
	}
}

func TestATypeThatNestsItselfIsNotWalkedOnceForEachPath(t *testing.T) {
	word := Basic(Signed, 4, 4)
	layout := word
	for range 50 {
		twin, _ := Resized(layout, 0, layout.extent()+4)
		layout, _ = Indexed([]Block{{0, 1, twin}, {twin.extent(), 1, layout}})
	}
	if !layout.Ascending() || layout.Element() != word {
		t.Error("it does not ascend, or is not made of words")
	}
}

func BenchmarkPackIndexed(b *testing.B) {
	double := Basic(Float, 8, 8)
	strided, _ := Vector(2, 1, 16, double)
	for name, element := range map[string]*Type{"double": double, "pair": PairOf(double, Basic(Signed, 4, 4)), "vector": strided} {
		for _, longest := range []int64{1, 3, 12, 40} {
			b.Run(fmt.Sprintf("%s/%d", name, longest), func(b *testing.B) {
				t, _ := Indexed(unevenBlocks(5000, longest, element))
				buf, packed := t.At(unsafe.Pointer(&make([]byte, t.data.high)[0]), 0, 1), make([]byte, t.size)
				for b.Loop() {
					buf.Pack(packed, 0)
				}
			})
		}
	}
}
