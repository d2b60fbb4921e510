package datatype

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

func TestMemoryListsTheBytesOfAnySlice(t *testing.T) {
	g, room := generator{rand.New(rand.NewPCG(8, 8)), t}, make([]byte, 1<<22)
	for range 2000 {
		layout, m := g.any(3)
		count := g.between(0, 3)
		offsets := m.at(steps(0, count, m.extent())).bytes()
		if slices.ContainsFunc(offsets, func(offset int64) bool { return max(offset, -offset) >= 1<<21 }) {
			continue
		}
		origin, start := unsafe.Pointer(&room[1<<21]), g.between(0, int64(len(offsets)))
		want := offsets[start:g.between(start, int64(len(offsets)))]
		var got []int64
		for address, size := range layout.At(origin, 0, count).Slice(start, int64(len(want))).Memory() {
			got = append(got, steps(int64(address)-int64(uintptr(origin)), size, 1)...)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got the offsets %v, want %v", got, want)
		}
	}
}
